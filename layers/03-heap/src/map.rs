//! From any address to its size class and span: a root with one leaf for each 4 GiB in use.
//!
//! Readers take no lock. Writers hold the store's lock.

use crate::class::Class;
use crate::metadata;
use crate::span::Span;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize};
use opnew_sys::pages::{PAGE, Pages};

/// Spans start and end at multiples of this.
pub const GRANULE: usize = 16 << 10;
/// The addresses that one leaf covers.
pub const REGION: usize = 1 << 32;
const LEAF_GRANULES: usize = REGION / GRANULE;
const REGIONS: usize = (1 << 47) / REGION;

/// The C++ header reads this layout; see `include/opnew/cache.hpp`.
#[repr(C)]
pub struct Root {
    /// Each leaf's distance from `no_classes`, so that a missing leaf needs no test.
    leaves: [AtomicUsize; REGIONS],
    no_classes: [AtomicU8; LEAF_GRANULES],
}

#[repr(C)]
struct Leaf {
    /// Twice the class, which indexes the thread cache with no shift. Zero unless blocks here may
    /// be cached.
    classes: [AtomicU8; LEAF_GRANULES],
    /// Right for all of a slab and for both ends of any other span. Elsewhere it may be stale.
    spans: [AtomicPtr<Span>; LEAF_GRANULES],
    /// Whether the heap chose this region to grow in. The kernel places nothing else there.
    is_home: AtomicBool,
}

pub static ROOT: Root = Root {
    leaves: [const { AtomicUsize::new(0) }; _],
    no_classes: [const { AtomicU8::new(0) }; _],
};

#[inline(always)]
fn entry(address: usize) -> &'static AtomicUsize {
    &ROOT.leaves[address / REGION % REGIONS]
}

#[inline(always)]
fn granule(address: usize) -> usize {
    address % REGION / GRANULE
}

#[inline(always)]
fn origin() -> usize {
    &raw const ROOT.no_classes as usize
}

#[inline]
fn leaf(address: usize) -> Option<&'static Leaf> {
    let distance = entry(address).load(Acquire);
    // SAFETY: a nonzero entry leads to a leaf, and leaves are never unmapped.
    (distance != 0).then(|| unsafe { &*(origin().wrapping_add(distance) as *const Leaf) })
}

impl Root {
    /// Twice the class of the cacheable slab at `address`, or zero.
    #[inline(always)]
    pub fn doubled_class(&self, address: usize) -> usize {
        let distance = self.leaves[address / REGION % REGIONS].load(Relaxed);
        let classes = (&raw const self.no_classes as usize).wrapping_add(distance);
        // SAFETY: this is a leaf's `classes`, or else `no_classes`. Nothing writes a live block's byte.
        unsafe { ((classes + granule(address)) as *const u8).read() }.into()
    }
}

#[inline(always)]
pub fn class(address: usize) -> Option<Class> {
    Class::from_index((ROOT.doubled_class(address) / 2) as u8)
}

/// The span last recorded for this granule. Check that it still covers the address.
#[inline]
pub fn span(address: usize) -> Option<&'static Span> {
    // SAFETY: spans are never unmapped.
    unsafe { leaf(address)?.spans[granule(address)].load(Acquire).as_ref() }
}

pub fn is_home(address: usize) -> bool {
    leaf(address).is_some_and(|leaf| leaf.is_home.load(Relaxed))
}

/// The right to change the map. The store has the only one.
pub struct Writer {
    spare_leaf: Option<Pages>,
}

impl Writer {
    pub const NEW: Self = Self { spare_leaf: None };

    /// After this succeeds, [`Writer::cover`] cannot fail for one address.
    pub fn reserve(&mut self) -> Option<()> {
        let length = size_of::<Leaf>().next_multiple_of(PAGE);
        self.spare_leaf = Some(self.spare_leaf.or_else(|| metadata::map_small_pages(length))?);
        Some(())
    }

    /// Makes sure that there is a leaf for `address`.
    pub fn cover(&mut self, address: usize) -> Option<()> {
        if leaf(address).is_none() {
            self.reserve()?;
            entry(address).store(self.spare_leaf.take()?.start.wrapping_sub(origin()), Release);
        }
        Some(())
    }

    pub fn set_home(&mut self, address: usize) {
        covered(address).is_home.store(true, Relaxed);
    }

    pub fn set_span(&mut self, address: usize, span: &'static Span) {
        covered(address).spans[granule(address)]
            .store(core::ptr::from_ref(span).cast_mut(), Release);
    }

    pub fn set_class(&mut self, address: usize, class: Option<Class>) {
        let doubled = class.map_or(0, |class| 2 * class.index() as u8);
        covered(address).classes[granule(address)].store(doubled, Relaxed);
    }
}

fn covered(address: usize) -> &'static Leaf {
    leaf(address).expect("every span has its leaves")
}
