//! Other allocators that share a process with opnew.

pub mod debugger;
pub mod deepbind;
pub mod glibc;

use crate::MIN_ALIGN;
use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

/// The core of a `malloc` family, found by name.
struct Functions {
    addresses: [AtomicUsize; 5],
    found: AtomicBool,
}

impl Functions {
    const fn new() -> Self {
        Self { addresses: [const { AtomicUsize::new(0) }; _], found: AtomicBool::new(false) }
    }

    /// `names` are those of `memalign`, `free`, `realloc`, `malloc_usable_size` and `malloc`.
    fn find(&self, names: [&CStr; 5], look_up: impl Fn(&CStr) -> Option<usize>) -> Option<&Self> {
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
        // A sanitizer that is still starting up can serve only `malloc`.
        let (function, first) = if align <= MIN_ALIGN { (4, size) } else { (0, align) };
        // SAFETY: both take any size.
        NonNull::new(unsafe { self.call(function, first, size) } as *mut u8)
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
