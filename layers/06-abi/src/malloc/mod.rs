//! The `malloc` family, as glibc documents it.
//!
//! Each function that takes a block needs it to be null or live, as in C.
#![allow(clippy::missing_safety_doc)]

mod info;

pub use info::{mallinfo, mallinfo2, malloc_info, malloc_stats};

use crate::foreign::glibc;
use crate::{Backend, Form, MIN_ALIGN, Release, Request};
use core::arch::naked_asm;
use core::ffi::c_int;
use core::ptr::{NonNull, null_mut};
use opnew_heap::Gate;
use opnew_sys::pages::PAGE;

#[cold]
fn fail(code: c_int) -> *mut u8 {
    // SAFETY: this is the calling thread's `errno`.
    unsafe { *libc::__errno_location() = code };
    null_mut()
}

#[inline]
fn or_out_of_memory(block: Option<NonNull<u8>>) -> *mut u8 {
    block.map_or_else(|| fail(libc::ENOMEM), NonNull::as_ptr)
}

#[inline(always)]
pub(crate) fn pop<B: Backend>(gate: Gate, size: usize) -> Option<NonNull<u8>> {
    if B::CACHED { gate.pop(size) } else { B::pop_unseen(size) }
}

#[inline(always)]
pub(crate) fn pop_any<B: Backend>(gate: Gate, size: usize) -> Option<NonNull<u8>> {
    B::CACHED.then(|| gate.pop_any(size).or_else(|| Gate::Tool.pop_any(size)))?
}

#[inline(always)]
pub(crate) fn pop_aligned<B: Backend>(
    gate: Gate,
    size: usize,
    align: usize,
) -> Option<NonNull<u8>> {
    B::CACHED.then(|| gate.pop_aligned(size, align))?
}

/// # Safety
/// `block` is null, or live and not used again.
#[inline(always)]
pub(crate) unsafe fn push<B: Backend>(gate: Gate, block: *mut u8) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        if B::CACHED {
            gate.push(block)
        } else {
            !crate::regions::may_claim() && B::push_unseen(block)
        }
    }
}

/// The short way for `--zero-on-free`, once [`push`] has failed.
///
/// # Safety
/// As for [`push`].
#[inline(always)]
pub(crate) unsafe fn push_wiped<B: Backend>(block: *mut u8) -> bool {
    // SAFETY: the caller's promise.
    B::CACHED && !crate::regions::may_claim() && unsafe { Gate::Tool.push_wiped(block) }
}

#[inline(always)]
pub fn malloc<B: Backend>(size: usize) -> *mut u8 {
    #[inline(never)]
    extern "C" fn other_sizes<B: Backend>(size: usize) -> *mut u8 {
        pop_any::<B>(Gate::Main, size).map_or_else(|| with_caller::<B>(size), NonNull::as_ptr)
    }
    /// Only jumps lead here from `malloc`, so the return address is its caller's.
    #[unsafe(naked)]
    extern "C" fn with_caller<B: Backend>(size: usize) -> *mut u8 {
        naked_asm!(".cfi_startproc", "mov rsi, [rsp]", "jmp {}", ".cfi_endproc", sym uncached::<B>)
    }
    extern "C" fn uncached<B: Backend>(size: usize, caller: usize) -> *mut u8 {
        let block = B::allocate(Request::new(size, Form::Malloc));
        or_out_of_memory(block.or_else(|| opnew_throw::allocate_thread_state(size, caller)))
    }
    pop::<B>(Gate::Main, size).map_or_else(|| other_sizes::<B>(size), NonNull::as_ptr)
}

#[inline(never)]
extern "C" fn allocate<B: Backend>(size: usize, align: usize, zeroed: bool) -> *mut u8 {
    or_out_of_memory(B::allocate(Request { align, zeroed, ..Request::new(size, Form::Malloc) }))
}

#[inline(always)]
fn allocate_aligned<B: Backend>(size: usize, align: usize) -> *mut u8 {
    pop_aligned::<B>(Gate::Main, size, align)
        .map_or_else(|| allocate::<B>(size, align, false), NonNull::as_ptr)
}

/// For Rust's allocators, where `align` is a power of two and often small.
#[inline(always)]
pub fn aligned<B: Backend>(size: usize, align: usize, zeroed: bool) -> *mut u8 {
    match (align <= MIN_ALIGN, zeroed) {
        (true, false) => malloc::<B>(size),
        (true, true) => calloc::<B>(size, 1),
        (false, false) => allocate_aligned::<B>(size, align),
        (false, true) => allocate::<B>(size, align, true),
    }
}

#[inline(always)]
pub fn calloc<B: Backend>(count: usize, each: usize) -> *mut u8 {
    let Some(size) = count.checked_mul(each) else { return fail(libc::ENOMEM) };
    match pop::<B>(Gate::Main, size) {
        // SAFETY: the block is new, and holds `size` bytes.
        Some(block) => unsafe { libc::memset(block.as_ptr().cast(), 0, size).cast() },
        None => allocate::<B>(size, 0, true),
    }
}

#[inline(always)]
pub unsafe fn free<B: Backend>(block: *mut u8, size: usize, align: usize) {
    // SAFETY: the caller gives the block up.
    unsafe {
        if !push::<B>(Gate::Main, block) {
            free_uncached::<B>(block, size, align);
        }
    }
}

#[inline(never)]
unsafe extern "C" fn free_uncached<B: Backend>(block: *mut u8, size: usize, align: usize) {
    // SAFETY: the caller gives the block up.
    unsafe {
        if let Some(block) = NonNull::new(block).filter(|_| !push_wiped::<B>(block)) {
            release::<B>(block, Release { size, align, form: Form::Malloc });
        }
    }
}

/// As [`Backend::release`], for a block that may be an exception from the emergency reserve.
#[inline(always)]
pub(crate) unsafe extern "C" fn release<B: Backend>(block: NonNull<u8>, release: Release) {
    // SAFETY: the caller gives the block up.
    unsafe {
        if !opnew_throw::release_reserved(block.as_ptr()) {
            B::release(block, crate::regions::claim(block, release));
        }
    }
}

/// As [`Backend::resize`], for a block that a separate heap may list as its own.
#[inline(always)]
pub(crate) unsafe extern "C" fn resize<B: Backend>(
    block: NonNull<u8>,
    size: usize,
) -> Option<NonNull<u8>> {
    // SAFETY: the caller owns the block, and the copy stays inside both.
    unsafe {
        if !crate::regions::is_listed(block) {
            return B::resize(block, size);
        }
        core::hint::cold_path();
        let new = NonNull::new(allocate::<B>(size, 0, false))?;
        new.copy_from_nonoverlapping(block, size.min(B::usable_size(block)));
        free_uncached::<B>(block.as_ptr(), Release::UNSIZED, 0);
        Some(new)
    }
}

#[inline(always)]
pub unsafe fn realloc<B: Backend>(block: *mut u8, size: usize) -> *mut u8 {
    let Some(old) = NonNull::new(block) else { return malloc::<B>(size) };
    // SAFETY: the caller owns the block.
    unsafe {
        if size > 0 {
            return or_out_of_memory(resize::<B>(old, size));
        }
        free::<B>(block, Release::UNSIZED, 0);
    }
    null_mut()
}

#[inline(always)]
pub unsafe fn reallocarray<B: Backend>(block: *mut u8, count: usize, each: usize) -> *mut u8 {
    let Some(size) = count.checked_mul(each) else { return fail(libc::ENOMEM) };
    // glibc's calls `realloc` by name, so a program's own gets the call.
    // SAFETY: the caller owns the block.
    unsafe { crate::replacements::bound_realloc()(block, size) }
}

/// Rounds an alignment that is no power of two up to one.
pub fn memalign<B: Backend>(align: usize, size: usize) -> *mut u8 {
    match align.checked_next_power_of_two() {
        Some(align) => allocate_aligned::<B>(size, align),
        None => fail(libc::EINVAL),
    }
}

pub fn aligned_alloc<B: Backend>(align: usize, size: usize) -> *mut u8 {
    // Before 2.38 this is `memalign`, and programs that run there rely on it.
    if !align.is_power_of_two() && glibc::version() >= (2, 38) {
        return fail(libc::EINVAL);
    }
    memalign::<B>(align, size)
}

pub unsafe fn posix_memalign<B: Backend>(result: *mut *mut u8, align: usize, size: usize) -> c_int {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return libc::EINVAL;
    }
    let Some(block) = NonNull::new(allocate_aligned::<B>(size, align)) else { return libc::ENOMEM };
    // SAFETY: the caller passes somewhere to put the result.
    unsafe { result.write(block.as_ptr()) };
    0
}

pub fn valloc<B: Backend>(size: usize) -> *mut u8 {
    allocate_aligned::<B>(size, PAGE)
}

pub fn pvalloc<B: Backend>(size: usize) -> *mut u8 {
    valloc::<B>(size.checked_next_multiple_of(PAGE).unwrap_or(usize::MAX))
}

pub unsafe fn malloc_usable_size<B: Backend>(block: *mut u8) -> usize {
    // SAFETY: the caller owns the block.
    NonNull::new(block).map_or(0, |block| unsafe { B::usable_size(block) })
}
