//! Puts a thread back to the sleep that the stop signal woke it from.
//!
//! A handler ends `poll`, `nanosleep` and their kin with `EINTR` even under `SA_RESTART`, and the
//! kernel overwrites the call's number. So the number is read beforehand, and travels in the signal.

use core::ffi::c_int;

use libc::{
    REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP, ucontext_t,
};
use opnew_record::mix;
use opnew_sys::syscall::syscall;
use opnew_sys::thread::signal_bit;

use crate::proc;
use crate::signals::{is_handled, register};

const SYSCALL_LENGTH: i64 = 2;
/// The first two have had their effect even when interrupted. The last has lost its state.
const UNREPEATABLE: [i64; 3] = [libc::SYS_close, libc::SYS_connect, libc::SYS_restart_syscall];

/// The system call that a thread was waiting in. Zero bytes are none.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sleep {
    number: i64,
    /// The thread may have gone on to another call by the time of the signal.
    fingerprint: u64,
}

/// The arguments and the two pointers, in the order of `/proc`.
const REGISTERS: [c_int; 8] =
    [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9, REG_RSP, REG_RIP];

fn fingerprint(registers: [usize; 8]) -> u64 {
    registers.into_iter().fold(0, |hash, word| mix(hash, word as u64))
}

pub fn was_interrupted(context: &ucontext_t) -> bool {
    register(context, REG_RAX) as i64 == -i64::from(libc::EINTR)
}

impl Sleep {
    pub fn of(thread: u32) -> Self {
        match proc::blocked_call(thread) {
            Some([number, registers @ ..]) if !UNREPEATABLE.contains(&(number as i64)) => {
                Self { number: number as i64, fingerprint: fingerprint(registers) }
            }
            _ => Self::default(),
        }
    }

    /// Makes an interrupted thread repeat the call, unless it was in another, or a signal of the
    /// program's has come that would have ended it too. A relative timeout starts again.
    pub fn resume(self, context: &mut ucontext_t) -> bool {
        let seen = fingerprint(REGISTERS.map(|index| register(context, index)));
        let may = seen == self.fingerprint && !is_signal_due(context);
        if may {
            context.uc_mcontext.gregs[REG_RAX as usize] = self.number;
            context.uc_mcontext.gregs[REG_RIP as usize] -= SYSCALL_LENGTH;
        }
        may
    }
}

fn is_signal_due(context: &ucontext_t) -> bool {
    let mut pending = 0u64;
    // SAFETY: the kernel's masks are one word, and a `sigset_t` starts with it.
    let blocked = unsafe {
        let _ = syscall(libc::SYS_rt_sigpending, [&raw mut pending as usize, size_of::<u64>()]);
        *(&raw const context.uc_sigmask).cast::<u64>()
    };
    (1..=64).any(|signal| pending & !blocked & signal_bit(signal) != 0 && is_handled(signal))
}
