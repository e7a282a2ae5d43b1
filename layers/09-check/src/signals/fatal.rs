//! Signals that the program does not handle: crashes, terminations, and requests for a leak scan.

use core::ffi::c_int;

use libc::{
    SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGPIPE, SIGQUIT, SIGSEGV, SIGSYS,
    SIGTERM, SIGTRAP, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, siginfo_t, ucontext_t,
};
use opnew_format::StackId;
use opnew_format::check::{CRASH, Crash};
use opnew_sys::elf::Module;
use opnew_sys::syscall::syscall;

use super::{actions, fault, raise};
use crate::inspection::Inspection;
use crate::world::Standing;
use crate::{process, settings};

pub const CRASHES: [c_int; 8] =
    [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGQUIT];
pub const TERMINATIONS: [c_int; 9] =
    [SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ];
/// The crashes whose instruction runs again when the handler returns.
const FAULTS: [c_int; 4] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE];

/// How far from the stack pointer a fault still counts as the stack's overflow.
const OVERFLOW_REACH: usize = 64 << 10;

/// Returns whether the signal is to end the process once the handler has returned.
pub fn act_by_default(info: &siginfo_t, context: &'static ucontext_t) -> bool {
    let signal = info.si_signo;
    let is_crash = CRASHES.contains(&signal);
    let is_final = is_crash || signal != settings().leak_signal;
    if process::owns_memory() {
        if !is_crash && opnew_record::is_busy() && repeat_soon(signal) {
            return false;
        }
        let stack = fault::stack_of(context);
        if is_crash {
            write_crash(info, context, stack);
        }
        let leaks_from = (!is_crash).then(|| Standing::interrupted(context));
        Inspection { leaks_from, signal, stack, is_final }.run();
    }
    if is_final {
        actions::restore_default(signal);
        // A fault happens again by itself, which gives the core dump its true cause.
        if !FAULTS.contains(&signal) || !fault::is_from_instruction(info) {
            raise(signal);
        }
    }
    is_final
}

/// Once a handler has returned, `abort` ends the process in a way that the checker cannot see.
pub fn is_in_abort(context: &ucontext_t) -> bool {
    /// `abort` calls `raise`, which calls `pthread_kill`.
    const REACH: usize = 5;
    let is_abort = |address: usize| {
        let module = Module::containing(address)?;
        // SAFETY: the entry lies in the symbol table of a module that is running.
        let symbol = unsafe { *module.symbol_entry(c"abort")? };
        Some(((address - module.bias) as u64).wrapping_sub(symbol.st_value) < symbol.st_size)
    };
    opnew_record::frames(fault::stack_of(context))
        .take(REACH)
        .any(|address| is_abort(address) == Some(true))
}

fn write_crash(info: &siginfo_t, context: &ucontext_t, stack: StackId) {
    let address = fault::address_of(info).unwrap_or(0);
    let stack_pointer = fault::register(context, libc::REG_RSP);
    let stack_overflow =
        (info.si_signo == SIGSEGV && address.abs_diff(stack_pointer) < OVERFLOW_REACH).into();
    let recorder = opnew_record::current();
    recorder.publish(stack);
    let crash = Crash { signal: info.si_signo, stack, address: address as u64, stack_overflow };
    recorder.append(CRASH, &[], |entry| *entry = crash);
}

/// Has the kernel send `signal` again in a millisecond.
fn repeat_soon(signal: c_int) -> bool {
    // SAFETY: zero bytes are a valid event.
    let mut event: libc::sigevent = unsafe { core::mem::zeroed() };
    (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, signal);
    let mut timer = 0 as c_int;
    // An interval, then the first expiry, each as seconds and nanoseconds.
    let once = [0i64, 0, 0, 1_000_000];
    // SAFETY: every pointer leads to what the call expects.
    unsafe {
        let clock = libc::CLOCK_MONOTONIC as usize;
        syscall(libc::SYS_timer_create, [clock, &raw const event as usize, &raw mut timer as usize])
            .is_ok()
            && syscall(libc::SYS_timer_settime, [timer as usize, 0, once.as_ptr() as usize, 0])
                .is_ok()
    }
}
