//! What `new` does when memory has run out: the new_handler loop, then `std::bad_alloc`.

use super::runtime::CxxRuntime;
use super::{Variant, bad_alloc, catching};
use core::arch::naked_asm;
use core::ptr::null_mut;

/// One try at the allocation. Null means out of memory.
pub type Attempt = extern "C" fn(usize, usize, Variant) -> *mut u8;

/// Call this last, as it may throw.
#[inline(always)]
pub fn until_allocated(size: usize, align: usize, variant: Variant, attempt: Attempt) -> *mut u8 {
    let block = attempt(size, align, variant);
    if !block.is_null() {
        block
    } else if variant.is(Variant::NOTHROW) {
        retry_or_null(size, align, variant, attempt)
    } else {
        retry_or_throw(size, align, variant, attempt)
    }
}

#[cold]
extern "C" fn retry_or_null(
    size: usize,
    align: usize,
    variant: Variant,
    attempt: Attempt,
) -> *mut u8 {
    let mut block = null_mut::<u8>();
    while block.is_null()
        && let handler @ 1.. = current_handler()
        && catching::call(handler, 0, 0).is_some()
    {
        block = attempt(size, align, variant);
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
        "2: call {current_handler}",
        "test rax, rax",
        "jz 3f",
        "call rax",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "mov rdx, [rsp + 16]",
        "call [rsp + 24]",
        "test rax, rax",
        "jz 2b",
        "add rsp, 40",
        ".cfi_adjust_cfa_offset -40",
        "ret",
        ".cfi_adjust_cfa_offset 40",
        "3: mov rdi, rsp",
        "call {prepare}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "xor edx, edx",
        "call [rsp + 16]",
        "ud2",
        ".cfi_endproc",
        current_handler = sym current_handler,
        prepare = sym bad_alloc::prepare,
    )
}
