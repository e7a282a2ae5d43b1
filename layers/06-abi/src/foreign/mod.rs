//! Other allocators that share a process with opnew.

pub mod debugger;
pub mod deepbind;
pub mod glibc;

use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

/// The core of a `malloc` family, found by name.
struct Functions {
    addresses: [AtomicUsize; 4],
    found: AtomicBool,
}

impl Functions {
    const fn new() -> Self {
        Self { addresses: [const { AtomicUsize::new(0) }; _], found: AtomicBool::new(false) }
    }

    /// `names` are those of `memalign`, `free`, `realloc` and `malloc_usable_size`.
    fn find(&self, names: [&CStr; 4], look_up: impl Fn(&CStr) -> Option<usize>) -> Option<&Self> {
        if !self.found.load(Acquire) {
            for (slot, name) in self.addresses.iter().zip(names) {
                slot.store(look_up(name)?, Relaxed);
            }
            self.found.store(true, Release);
        }
        Some(self)
    }

    /// # Safety
    /// The arguments suit function `index`, which takes at most two words.
    unsafe fn call(&self, index: usize, first: usize, second: usize) -> usize {
        type Function = unsafe extern "C" fn(usize, usize) -> usize;
        // SAFETY: `find` stored the function. A backend must leave `errno` alone.
        unsafe {
            let function =
                core::mem::transmute::<usize, Function>(self.addresses[index].load(Relaxed));
            let errno = *libc::__errno_location();
            let result = function(first, second);
            *libc::__errno_location() = errno;
            result
        }
    }

    fn allocate(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        // SAFETY: `memalign` takes any size.
        NonNull::new(unsafe { self.call(0, align, size) } as *mut u8)
    }

    unsafe fn release(&self, block: NonNull<u8>) {
        // SAFETY: the caller owns the block.
        unsafe { self.call(1, block.as_ptr() as usize, 0) };
    }

    unsafe fn resize(&self, block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the caller owns the block.
        NonNull::new(unsafe { self.call(2, block.as_ptr() as usize, size) } as *mut u8)
    }

    unsafe fn usable_size(&self, block: NonNull<u8>) -> usize {
        // SAFETY: the caller owns the block.
        unsafe { self.call(3, block.as_ptr() as usize, 0) }
    }
}
