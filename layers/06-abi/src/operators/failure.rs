//! What `new` does when memory has run out: the new_handler loop, then `std::bad_alloc`.

use super::runtime::CxxRuntime;
use super::{Variant, bad_alloc, catching};
use core::arch::naked_asm;
use core::ptr::null_mut;

/// The arguments of an [`Attempt`].
#[derive(Clone, Copy)]
pub struct Wanted {
    pub size: usize,
    pub align: usize,
    pub variant: Variant,
    pub context: usize,
}

/// One try at the allocation. Null means out of memory.
pub type Attempt = extern "C" fn(usize, usize, Variant, usize) -> *mut u8;

/// Call this last, as it may throw. An alignment that is no power of two fails with no attempt.
#[inline(always)]
pub fn until_allocated(wanted: Wanted, attempt: Attempt) -> *mut u8 {
    let Wanted { size, align, variant, context } = wanted;
    let nothrow = variant.is(Variant::NOTHROW);
    if variant.is(Variant::ALIGNED) && !align.is_power_of_two() {
        return if nothrow { null_mut() } else { throw_bad_alloc() };
    }
    let block = attempt(size, align, variant, context);
    if !block.is_null() {
        block
    } else if nothrow {
        retry_or_null(size, align, variant, context, attempt)
    } else {
        retry_or_throw(size, align, variant, context, attempt)
    }
}

#[cold]
extern "C" fn retry_or_null(
    size: usize,
    align: usize,
    variant: Variant,
    context: usize,
    attempt: Attempt,
) -> *mut u8 {
    let mut block = null_mut::<u8>();
    while block.is_null()
        && let handler @ 1.. = current_handler()
        && catching::call(handler, 0, 0).is_some()
    {
        block = attempt(size, align, variant, context);
    }
    block
}

/// Zero if there is none.
extern "C" fn current_handler() -> usize {
    // SAFETY: this is `std::get_new_handler`.
    let call =
        |address| unsafe { core::mem::transmute::<usize, extern "C" fn() -> usize>(address)() };
    CxxRuntime::of_caller().get_new_handler().map_or(0, call)
}

/// In assembly, so that no Rust frame is on the stack while the handler runs or an exception flies.
#[unsafe(naked)]
extern "C" fn retry_or_throw(
    size: usize,
    align: usize,
    variant: Variant,
    context: usize,
    attempt: Attempt,
) -> *mut u8 {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 40",
        ".cfi_adjust_cfa_offset 40",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "2: call {current_handler}",
        "test rax, rax",
        "jz 3f",
        "call rax",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "mov rdx, [rsp + 16]",
        "mov rcx, [rsp + 24]",
        "call [rsp + 32]",
        "test rax, rax",
        "jz 2b",
        "3: add rsp, 40",
        ".cfi_adjust_cfa_offset -40",
        "test rax, rax",
        "jz {throw_bad_alloc}",
        "ret",
        ".cfi_endproc",
        current_handler = sym current_handler,
        throw_bad_alloc = sym throw_bad_alloc,
    )
}

/// Never returns. Its result only lets callers reach it by a jump.
#[unsafe(naked)]
extern "C" fn throw_bad_alloc() -> *mut u8 {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov rdi, rsp",
        "call {prepare}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "xor edx, edx",
        "call [rsp + 16]",
        "ud2",
        ".cfi_endproc",
        prepare = sym bad_alloc::prepare,
    )
}
