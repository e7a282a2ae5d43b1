//! Which ordinary blocks belong to which separate heap, where the backend must see every block.
//!
//! Plain `delete` can release one, and then its heap must not release it again. The records are
//! in opnew's own heap, so that no tool counts them.

use super::Held;
use crate::{Form, Release};
use allocator_api2::alloc::{AllocError, Allocator, Layout};
use core::hash::{BuildHasherDefault, Hasher};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use opnew_heap::{Forget, OuterLock, Owned};
use opnew_sys::bound_address;

type Map<V> = hashbrown::HashMap<usize, V, BuildHasherDefault<AddressHasher>, Unseen>;

struct Registry {
    /// From a block to its heap.
    owners: Map<usize>,
    heaps: Map<Contents>,
}

#[derive(Default)]
struct Contents {
    blocks: Map<Held>,
    bytes: usize,
}

// SAFETY: the pointers are only names here.
unsafe impl Send for Registry {}

impl Registry {
    const fn new() -> Self {
        Self {
            owners: Map::with_hasher_in(BuildHasherDefault::new(), Unseen),
            heaps: Map::with_hasher_in(BuildHasherDefault::new(), Unseen),
        }
    }
}

/// The blocks stay live, as ordinary ones.
impl Forget for Registry {
    fn forget(&mut self) {
        core::mem::forget(core::mem::replace(self, Self::new()));
    }
}

static IN_USE: AtomicBool = AtomicBool::new(false);
static REGISTRY: OuterLock<Registry> = OuterLock::new(Registry::new());

/// Whether any block has been a listed heap's, so that every release must pass [`claim`].
#[inline(always)]
pub fn may_claim() -> bool {
    IN_USE.load(Relaxed)
}

#[inline(always)]
pub fn is_listed(block: NonNull<u8>) -> bool {
    #[cold]
    fn look_up(address: usize) -> bool {
        REGISTRY.lock().owners.contains_key(&address)
    }
    may_claim() && look_up(block.as_ptr() as usize)
}

/// Whatever a heap's block is released through, the backend is told that it is a region's.
#[inline(always)]
pub fn claim(block: NonNull<u8>, release: Release) -> Release {
    let held = may_claim().then(|| forget(block.as_ptr() as usize)).flatten();
    held.map_or(release, |held| Release { align: held.align, form: Form::Region, ..release })
}

#[cold]
fn forget(address: usize) -> Option<Held> {
    let registry = &mut *REGISTRY.lock();
    let contents = registry.heaps.get_mut(&registry.owners.remove(&address)?)?;
    contents.blocks.remove(&address).inspect(|held| contents.bytes -= held.size)
}

pub fn add(heap: usize, held: Held) -> Option<()> {
    if !IN_USE.swap(true, Relaxed) {
        install_hooks();
    }
    let (registry, address) = (&mut *REGISTRY.lock(), held.start.as_ptr() as usize);
    registry.owners.try_reserve(1).and(registry.heaps.try_reserve(1)).ok()?;
    let contents = registry.heaps.entry(heap).or_default();
    contents.blocks.try_reserve(1).ok()?;
    contents.blocks.insert(address, held);
    contents.bytes += held.size;
    registry.owners.insert(address, heap);
    Some(())
}

pub fn take_all(heap: usize) -> impl Iterator<Item = Held> {
    let mut registry = REGISTRY.lock();
    let blocks = registry.heaps.remove(&heap).unwrap_or_default().blocks;
    blocks.keys().for_each(|address| _ = registry.owners.remove(address));
    blocks.into_values()
}

pub fn bytes(heap: usize) -> usize {
    REGISTRY.lock().heaps.get(&heap).map_or(0, |contents| contents.bytes)
}

#[cold]
fn install_hooks() {
    extern "C" fn on_allocate() {}
    extern "C" fn on_release(address: usize) {
        forget(address);
    }
    // A sanitizer's `operator delete` comes before ours, and tells us only through this.
    if let Some(install) = bound_address!("__sanitizer_install_malloc_and_free_hooks") {
        type Install = extern "C" fn(extern "C" fn(), extern "C" fn(usize)) -> i32;
        // SAFETY: that is its signature in <sanitizer/allocator_interface.h>.
        let install = unsafe { core::mem::transmute::<usize, Install>(install) };
        install(on_allocate, on_release);
    }
}

#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.0 = self.0 << 8 | u64::from(byte));
    }

    fn write_usize(&mut self, address: usize) {
        self.0 = address as u64;
    }

    fn finish(&self) -> u64 {
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26)
    }
}

#[derive(Clone, Copy, Default)]
struct Unseen;

// SAFETY: the heap returns distinct blocks that fit the layout, and takes them back.
unsafe impl Allocator for Unseen {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = opnew_heap::allocate(layout.size(), layout.align()).ok_or(AllocError)?;
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, _: Layout) {
        // SAFETY: the caller gives the block up.
        Owned::find(block).inspect(|block| unsafe { block.release() });
    }
}
