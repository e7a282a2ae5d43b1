//! Blocks of glibc's own `malloc`, which code can still reach through a handle to libc.

use super::Functions;
use crate::MIN_ALIGN;
use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use opnew_heap::stop_at_bad_release;
use opnew_sys::elf::Module;

pub(super) const NAMES: [&CStr; 6] =
    [c"memalign", c"free", c"realloc", c"malloc_usable_size", c"malloc", c"calloc"];

pub(super) fn symbol(name: &CStr) -> Option<usize> {
    Module::named(b"libc.so.6")?.symbol(name)
}

/// `None` in a static executable. Remembers the answer, as `handles` later changes libc's table.
pub(super) fn functions() -> Option<&'static Functions> {
    static FUNCTIONS: Functions = Functions::new();
    FUNCTIONS.find(NAMES, symbol)
}

/// Whether `block`, which is not opnew's, can be glibc's. Its `free` makes the finer checks.
pub fn owns(block: NonNull<u8>) -> bool {
    static IN_USE: AtomicBool = AtomicBool::new(false);
    let address = block.as_ptr() as usize;
    if !address.is_multiple_of(MIN_ALIGN) || opnew_heap::is_heap_address(address) {
        return false;
    }
    if !IN_USE.load(Relaxed)
        && let Some(mallinfo) = symbol(c"mallinfo")
    {
        // SAFETY: this is glibc's `mallinfo`.
        let info =
            unsafe { core::mem::transmute::<usize, extern "C" fn() -> libc::mallinfo>(mallinfo)() };
        IN_USE.fetch_or(info.arena != 0 || info.hblks != 0, Relaxed);
    }
    IN_USE.load(Relaxed)
}

fn owner_of(block: NonNull<u8>) -> &'static Functions {
    let owner = owns(block).then(functions).flatten();
    owner.unwrap_or_else(|| stop_at_bad_release(block.as_ptr() as usize))
}

/// Stops the program unless glibc [`owns`] the block, as do the two below.
///
/// # Safety
/// The caller owns the block.
#[cold]
pub unsafe fn release(block: NonNull<u8>) {
    // SAFETY: the caller's promise.
    unsafe { owner_of(block).release(block) }
}

/// # Safety
/// The caller owns the block.
#[cold]
pub unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
    // SAFETY: the caller's promise.
    unsafe { owner_of(block).resize(block, size) }
}

/// # Safety
/// The caller owns the block.
#[cold]
pub unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: the caller's promise.
    unsafe { owner_of(block).usable_size(block) }
}

pub(crate) fn version() -> (u32, u32) {
    // SAFETY: glibc returns a constant string.
    let text = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_str().unwrap_or_default();
    let mut numbers = text.split('.').map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
