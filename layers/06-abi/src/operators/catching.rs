//! `try { return function(a, b); } catch (...) {}`, which Rust cannot say.

use super::runtime::CxxRuntime;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The frame's unwind table reads its personality routine from here.
static PERSONALITY: AtomicUsize = AtomicUsize::new(0);

#[repr(C)]
struct Outcome {
    result: *mut u8,
    threw: usize,
}

unsafe extern "C" {
    /// If the function threw, `result` is the exception.
    fn __opnew_call_catching(first: usize, second: usize, function: usize) -> Outcome;
}

core::arch::global_asm!(
    ".pushsection .text.__opnew_call_catching,\"ax\",@progbits",
    ".globl __opnew_call_catching",
    ".hidden __opnew_call_catching",
    ".type __opnew_call_catching,@function",
    "__opnew_call_catching:",
    ".cfi_startproc",
    ".cfi_personality 0x9b, {personality}",
    ".cfi_lsda 0x1b, .Lopnew_catch_table",
    "push rax",
    ".cfi_adjust_cfa_offset 8",
    "call rdx",
    "xor edx, edx",
    // The landing pad. The unwinder puts the exception in rax, and 1 in rdx.
    ".Lopnew_caught:",
    "pop rcx",
    ".cfi_adjust_cfa_offset -8",
    "ret",
    ".cfi_endproc",
    ".size __opnew_call_catching, . - __opnew_call_catching",
    ".popsection",
    ".pushsection .gcc_except_table.__opnew_call_catching,\"a\",@progbits",
    ".p2align 2",
    ".Lopnew_catch_table:",
    // No base for landing pads; a table of types that ends 13 bytes on; one call site.
    ".byte 0xff, 0x9b, 13, 0x01, 4",
    // Its start, length, landing pad and action.
    ".byte 0, .Lopnew_caught - __opnew_call_catching, .Lopnew_caught - __opnew_call_catching, 1",
    // The action: catch type 1, and nothing further. Type 1 is null, which matches everything.
    ".byte 1, 0, 0",
    ".long 0",
    ".popsection",
    personality = sym PERSONALITY,
);

/// Calls the C++ function at `function`. `None` if it threw.
pub fn call(function: usize, first: usize, second: usize) -> Option<*mut u8> {
    let runtime = CxxRuntime::of_caller();
    let parts = runtime.personality().zip(runtime.begin_catch().zip(runtime.end_catch()));
    // With no runtime nothing throws, and the unwinder passes over a null routine.
    PERSONALITY.store(parts.map_or(0, |(personality, _)| personality), Relaxed);
    // SAFETY: the function takes at most two words. What it throws is caught as the ABI says.
    unsafe {
        let outcome = __opnew_call_catching(first, second, function);
        if outcome.threw == 0 {
            return Some(outcome.result);
        }
        let (_, (begin, end)) = parts?;
        core::mem::transmute::<usize, extern "C" fn(*mut u8)>(begin)(outcome.result);
        core::mem::transmute::<usize, extern "C" fn()>(end)();
    }
    None
}
