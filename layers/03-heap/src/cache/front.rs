//! The fast path: a stack of free blocks for each class, in the calling thread's own memory.
//!
//! The C++ header inlines the same pop and push, in `include/opnew/cache.hpp`. If this
//! layout changes, so must the version in the name of the thread-local word.

use crate::block::Block;
use crate::class::{CLASS_SLOTS, Class, LINEAR_LIMIT};
use crate::map::{self, Root};
use crate::settings::Gate;
use core::hint::cold_path;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed};

opnew_sys::thread_word!(mod main_word = "opnew_cache_layout_1", starts_at CLOSED, "weak");
opnew_sys::thread_word!(mod operators_word = "opnew_operators_cache", starts_at CLOSED, "hidden");
opnew_sys::thread_word!(mod tool_word = "opnew_tool_cache", starts_at CLOSED, "hidden");

static CLOSED: Front = Front::new();

#[repr(C)]
pub struct Front {
    /// Bin 0 is always all zero: empty and full at once.
    bins: [Bin; CLASS_SLOTS],
    root: &'static Root,
    /// For statistics, which other threads read.
    pub capacities: [AtomicU16; CLASS_SLOTS],
    pub span_bytes: AtomicUsize,
}

/// Both fields are distances from the [`Front`], so a zero bin is valid, and tops at bin 0's zero.
/// The lowest slot of a stack holds zero too. Other threads only read these, for statistics.
#[repr(C)]
pub struct Bin {
    pub top: AtomicUsize,
    pub limit: AtomicUsize,
}

pub const SLOT: usize = size_of::<Block>();

impl Bin {
    /// How many more blocks it can take.
    pub fn room(&self) -> usize {
        self.limit.load(Relaxed).wrapping_sub(self.top.load(Relaxed)) / SLOT
    }
}

impl Front {
    /// Exact for the calling thread's front. Another thread may be moving a stack just then.
    pub fn cached_bytes(&self) -> usize {
        let capacity = |class: Class| usize::from(self.capacities[class.index()].load(Relaxed));
        let height = |class| capacity(class).saturating_sub(self.bin(class).room());
        Class::all().map(|class| height(class) * class.size()).sum::<usize>()
            + self.span_bytes.load(Relaxed)
    }

    pub const fn new() -> Self {
        let bins = [const { Bin { top: AtomicUsize::new(0), limit: AtomicUsize::new(0) } }; _];
        Self {
            bins,
            root: &map::ROOT,
            capacities: [const { AtomicU16::new(0) }; _],
            span_bytes: AtomicUsize::new(0),
        }
    }

    #[inline(always)]
    pub fn bin(&self, class: Class) -> &Bin {
        &self.bins[class.index()]
    }

    #[inline(always)]
    pub fn slot(&self, distance: usize) -> *mut Block {
        (ptr::from_ref(self) as usize).wrapping_add(distance) as *mut Block
    }

    /// # Safety
    /// This is the calling thread's front, or the closed one, and `bin` is one of its bins.
    #[inline(always)]
    pub unsafe fn pop(&self, bin: &Bin) -> Option<NonNull<u8>> {
        let top = bin.top.load(Relaxed);
        // SAFETY: `top` always leads to a slot.
        let Some(block) = unsafe { self.slot(top).read() }.pointer() else {
            cold_path();
            return None;
        };
        bin.top.store(top.wrapping_sub(SLOT), Relaxed);
        Some(block)
    }

    /// Fails if the bin is full, or already has `block` on top.
    ///
    /// # Safety
    /// As for [`Front::pop`], and `block` is a released block of the bin's class.
    #[inline(always)]
    pub unsafe fn push(&self, bin: &Bin, block: Block) -> bool {
        let top = bin.top.load(Relaxed);
        // SAFETY: `top` leads to a slot, and so does the next distance while it is below `limit`.
        unsafe {
            // Only this thread writes `limit`, and a plain read folds into the comparison.
            if top == bin.limit.as_ptr().read() || self.slot(top).read() == block {
                cold_path();
                return false;
            }
            self.slot(top).add(1).write(block);
        }
        bin.top.store(top.wrapping_add(SLOT), Relaxed);
        true
    }

    /// # Safety
    /// `doubled` is twice a class, or zero.
    #[inline(always)]
    unsafe fn bin_at(&self, doubled: usize) -> &Bin {
        // SAFETY: the caller's promise keeps this inside `bins`.
        unsafe { &*self.bins.as_ptr().byte_add(doubled * (size_of::<Bin>() / 2)) }
    }
}

impl Gate {
    #[inline(always)]
    fn front(self) -> &'static Front {
        let address = match self {
            Self::Main => main_word::get(),
            Self::Operators => operators_word::get(),
            Self::Tool => tool_word::get(),
        };
        // SAFETY: `lead_to` stores only fronts, and they are never unmapped.
        unsafe { &*(address as *const Front) }
    }

    /// Points the calling thread's gate at its front, or closes it.
    pub(super) fn lead_to(self, front: Option<&'static Front>) {
        let address = ptr::from_ref(front.unwrap_or(&CLOSED)) as usize;
        match self {
            Self::Main => main_word::set(address),
            Self::Operators => operators_word::set(address),
            Self::Tool => tool_word::set(address),
        }
    }

    /// A cached block of `size` bytes, if there is one and `size` is at most 1 KiB.
    #[inline(always)]
    pub fn pop(self, size: usize) -> Option<NonNull<u8>> {
        if size > LINEAR_LIMIT {
            cold_path();
            return None;
        }
        let front = self.front();
        // SAFETY: the front is this thread's. Bins are 16 bytes apart, as these classes are.
        unsafe { front.pop(&*front.bins.as_ptr().byte_add((size + 15) & !15)) }
    }

    /// As [`Gate::pop`], for any size.
    #[inline(always)]
    pub fn pop_any(self, size: usize) -> Option<NonNull<u8>> {
        self.pop_class(Class::of(size)?)
    }

    /// As [`Gate::pop_any`], at a multiple of `align`.
    #[inline(always)]
    pub fn pop_aligned(self, size: usize, align: usize) -> Option<NonNull<u8>> {
        self.pop_class(align.is_power_of_two().then(|| Class::aligned(size, align))??)
    }

    #[inline(always)]
    fn pop_class(self, class: Class) -> Option<NonNull<u8>> {
        let front = self.front();
        // SAFETY: the front is this thread's.
        unsafe { front.pop(front.bin(class)) }
    }

    /// Caches a released block. Fails for null, for anything that is not in a slab, and for a
    /// pointer that an array cookie has shifted.
    ///
    /// # Safety
    /// If `pointer` is a block of this heap, it is live and not used again.
    #[inline(always)]
    pub unsafe fn push(self, pointer: *mut u8) -> bool {
        let (front, block) = (self.front(), Block(pointer as usize));
        if !block.0.is_multiple_of(16) {
            cold_path();
            return false;
        }
        // SAFETY: the map holds doubled classes, and the caller gives the block up.
        unsafe { front.push(front.bin_at(front.root.doubled_class(block.0)), block) }
    }

    /// As [`Gate::push`], but overwrites the block with zeros first.
    ///
    /// # Safety
    /// As for [`Gate::push`].
    #[inline(always)]
    pub unsafe fn push_wiped(self, pointer: *mut u8) -> bool {
        let is_open = !ptr::eq(self.front(), &CLOSED);
        // SAFETY: the block has its class's size, and the caller gives it up.
        is_open
            && map::class(pointer as usize).is_some_and(|class| unsafe {
                pointer.write_bytes(0, class.size());
                self.push(pointer)
            })
    }
}
