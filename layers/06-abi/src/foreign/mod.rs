//! Other allocators that share a process with opnew.

pub mod debugger;
pub mod glibc;
pub mod handles;
pub mod incumbent;
pub mod preload;

use crate::{Backend, Form, MIN_ALIGN, Release, Request};
use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{self, Acquire, Relaxed};
use core::sync::atomic::{AtomicBool, AtomicUsize};

type Operator = unsafe extern "C" fn(usize, usize) -> *mut u8;

/// An allocator that gets all of a copy's blocks.
pub trait Foreign {
    /// Whether it is a tool, which wants to see each object of an arena or heap.
    const IS_WATCHING: bool;

    fn functions() -> Option<&'static Functions>;

    /// The nothrow `operator new` that such a block must come from, if `malloc` will not do.
    fn operator_new(_form: Form, _align: usize) -> Option<Operator> {
        None
    }

    fn operator_delete(_form: Form, _align: usize) -> Option<Operator> {
        None
    }
}

impl<F: Foreign> Backend for F {
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        match F::operator_new(request.form, request.align) {
            // SAFETY: this is a nothrow `operator new`, which does not read its tag.
            Some(new) => NonNull::new(unsafe { new(request.size, request.align) }),
            None => F::functions()?.allocate(request),
        }
    }

    unsafe fn release(block: NonNull<u8>, release: Release) {
        // SAFETY: the caller owns the block.
        unsafe {
            match F::operator_delete(release.form, release.align) {
                Some(delete) => _ = delete(block.as_ptr() as usize, release.align),
                None => _ = F::functions().inspect(|functions| functions.release(block)),
            }
        }
    }

    unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the caller owns the block.
        unsafe { F::functions()?.resize(block, size) }
    }

    unsafe fn usable_size(block: NonNull<u8>) -> usize {
        // SAFETY: the caller owns the block.
        F::functions().map_or(0, |functions| unsafe { functions.usable_size(block) })
    }

    fn sees_every_block() -> bool {
        F::IS_WATCHING
    }
}

/// The core of a `malloc` family, found by name.
pub struct Functions {
    addresses: [AtomicUsize; 6],
    found: AtomicBool,
}

impl Functions {
    const fn new() -> Self {
        Self { addresses: [const { AtomicUsize::new(0) }; _], found: AtomicBool::new(false) }
    }

    /// `names` are those of `memalign`, `free`, `realloc`, `malloc_usable_size`, `malloc` and `calloc`.
    fn find(&self, names: [&CStr; 6], look_up: impl Fn(&CStr) -> Option<usize>) -> Option<&Self> {
        if !self.found.load(Acquire) {
            for (slot, name) in self.addresses.iter().zip(names) {
                // The first answer stands: a later one may come from a table that `handles` changed.
                let _ = slot.compare_exchange(0, look_up(name)?, Relaxed, Relaxed);
            }
            self.found.store(true, Ordering::Release);
        }
        Some(self)
    }

    fn found(&self) -> Option<&Self> {
        self.found.load(Acquire).then_some(self)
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

    fn allocate(&self, request: Request) -> Option<NonNull<u8>> {
        let Request { size, align, zeroed, .. } = request;
        // A sanitizer that is still starting up cannot serve `memalign`.
        let (function, first) = match (align <= MIN_ALIGN, zeroed) {
            (true, false) => (4, size),
            (true, true) => (5, 1),
            (false, _) => (0, align),
        };
        // SAFETY: all three take any size.
        let block = NonNull::new(unsafe { self.call(function, first, size) } as *mut u8)?;
        if zeroed && align > MIN_ALIGN {
            // SAFETY: the block is new, and that large.
            unsafe { block.write_bytes(0, size) };
        }
        Some(block)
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
