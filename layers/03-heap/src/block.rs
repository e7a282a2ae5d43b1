//! Pointers that the program holds, and what is said when one of them is wrong.

use core::ptr::NonNull;
use opnew_sys::stderr;

/// The address of a block, as the thread caches and slabs keep it. Zero is no block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Block(pub usize);

impl Block {
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn of(pointer: NonNull<u8>) -> Self {
        Self(pointer.as_ptr() as usize)
    }

    #[inline]
    pub fn pointer(self) -> Option<NonNull<u8>> {
        NonNull::new(self.0 as *mut u8)
    }
}

/// Stops the program, as glibc would, because it released something that is no live block.
#[cold]
#[inline(never)]
pub fn stop_at_bad_release(address: usize) -> ! {
    stderr::die(format_args!(
        "{address:#x} was released twice, or is no heap block; \
         run the program under `opnew check` to find out where"
    ))
}
