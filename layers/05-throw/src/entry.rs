//! The functions that stand in front of the system unwinder's.
//!
//! Each one either lands in the program or jumps to the function that it stands for. So no frame
//! of ours is on the stack while the system unwinds, or in the core dump of an uncaught exception.

use crate::exception::{Exception, UnwindHeader};
use crate::observer::{Observer, announce_throw};
use crate::statistics::{Event, Reason};
use crate::{fast, system};
use core::arch::naked_asm;
use opnew_unwind::Registers;

pub trait Operation {
    /// Returns the function that is to get the call. `caller` is a copy, to be used as scratch.
    ///
    /// # Safety
    /// `argument` suits that function, and `caller` holds the registers of its live caller.
    unsafe extern "C" fn run(argument: usize, caller: &mut Registers) -> usize;
}

/// Runs `T` with the caller's registers, then jumps to the function that it names.
///
/// # Safety
/// The argument suits the function that `T` stands for.
#[unsafe(naked)]
pub unsafe extern "C" fn entry<T: Operation>(argument: usize) {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 72",
        ".cfi_adjust_cfa_offset 72",
        "mov rax, [rsp + 72]",
        "lea rcx, [rsp + 80]",
        "mov [rsp], rax",
        "mov [rsp + 8], rcx",
        "mov [rsp + 16], rbp",
        "mov [rsp + 24], rbx",
        "mov [rsp + 32], r12",
        "mov [rsp + 40], r13",
        "mov [rsp + 48], r14",
        "mov [rsp + 56], r15",
        "mov [rsp + 64], rdi",
        "mov rsi, rsp",
        "call {run}",
        "mov rdi, [rsp + 64]",
        "add rsp, 72",
        ".cfi_adjust_cfa_offset -72",
        "jmp rax",
        ".cfi_endproc",
        run = sym T::run,
    )
}

/// `_Unwind_RaiseException`: a throw begins.
pub struct Raise<O>(O);

impl<O: Observer> Operation for Raise<O> {
    unsafe extern "C" fn run(header: usize, caller: &mut Registers) -> usize {
        // SAFETY: the caller's promise.
        let reason = unsafe {
            match Exception::from_unwind_header(header as _) {
                Some(exception) => {
                    announce_throw::<O>(&exception, caller.frame);
                    fast::raise(exception, caller)
                }
                None => Reason::Foreign,
            }
        };
        fall_back(reason, &system::RAISE, caller)
    }
}

/// `_Unwind_Resume_or_Rethrow`: libstdc++'s `throw;`.
pub struct Rethrow<O>(O);

impl<O: Observer> Operation for Rethrow<O> {
    unsafe extern "C" fn run(header: usize, caller: &mut Registers) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            if UnwindHeader::is_forced(header as _) {
                return fall_back(Reason::Forced, &system::RETHROW, caller);
            }
            // Not the system's own rethrow, which would call our raise and be counted again.
            Raise::<O>::run(header, caller)
        }
    }
}

#[cold]
fn fall_back(reason: Reason, function: &system::Function, caller: &Registers) -> usize {
    Event::FallbackThrow.count();
    reason.count();
    function.require(caller.frame.pc)
}

/// `_Unwind_Resume`: a frame's destructors have run.
pub struct Resume;

impl Operation for Resume {
    unsafe extern "C" fn run(header: usize, caller: &mut Registers) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            if !UnwindHeader::is_forced(header as _)
                && let Some(exception) = Exception::from_unwind_header(header as _)
            {
                fast::resume(exception, caller);
            }
        }
        core::hint::cold_path();
        Event::FallbackResume.count();
        system::RESUME.require(caller.frame.pc)
    }
}

/// `__cxa_begin_catch`, which only the tools stand in front of.
pub struct BeginCatch<O>(O);

impl<O: Observer> Operation for BeginCatch<O> {
    unsafe extern "C" fn run(header: usize, caller: &mut Registers) -> usize {
        // SAFETY: the caller's promise.
        if let Some(exception) = unsafe { Exception::from_unwind_header(header as _) } {
            O::caught(&exception, caller.frame);
        }
        system::BEGIN_CATCH.require(caller.frame.pc)
    }
}
