//! The global allocator.

use core::alloc::{GlobalAlloc, Layout};
use opnew_abi::{MIN_ALIGN, Production, Release, malloc};

/// Allocates from opnew's heap: the same one as `malloc`'s, if opnew is preloaded or linked too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Global;

#[used]
#[unsafe(link_section = ".fini_array.00099")]
static FINISH: extern "C" fn() = Production::finish;

// SAFETY: the blocks keep the promises of `malloc`, `memalign` and `realloc`.
unsafe impl GlobalAlloc for Global {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        malloc::aligned::<Production>(layout.size(), layout.align(), false)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        malloc::aligned::<Production>(layout.size(), layout.align(), true)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller gives the block up.
        unsafe { malloc::free::<Production>(block, Release::UNSIZED, 0) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller owns the block, and the copy stays inside both blocks.
        unsafe {
            if layout.align() <= MIN_ALIGN {
                return malloc::realloc::<Production>(block, size);
            }
            let new = malloc::aligned::<Production>(size, layout.align(), false);
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            new
        }
    }
}
