//! The signals that the checker listens to, behind the program's back.

mod actions;
mod fatal;
mod fault;
mod realign;

pub use actions::{SIGACTION, after_change, keep_deliverable, set_action};

use core::ffi::{c_int, c_void};

use opnew_sys::syscall::syscall;
use opnew_sys::thread::{BlockedSignals, signal_bit};
use rustix::io::Errno;

use crate::world::STOP_SIGNAL;

pub(crate) use actions::{is_handled, start};
pub(crate) use fault::{frame_of, register};

pub(crate) fn process_id() -> u32 {
    rustix::process::getpid().as_raw_nonzero().get() as u32
}

fn send(thread: u32, signal: c_int) -> Result<usize, Errno> {
    // SAFETY: no memory is involved.
    unsafe { syscall(libc::SYS_tgkill, [process_id() as usize, thread as usize, signal as usize]) }
}

/// Whether this process has such a thread. A sandbox that refuses to tell counts as a yes.
pub(crate) fn exists(thread: u32) -> bool {
    send(thread, 0) != Err(Errno::SRCH)
}

pub(crate) fn raise(signal: c_int) {
    let _ = send(opnew_sys::thread::id(), signal);
}

/// Keeps handlers out of code that holds a lock which they may need. Other threads can still stop
/// this one.
pub(crate) fn hold_back() -> BlockedSignals {
    BlockedSignals::all_but(signal_bit(STOP_SIGNAL))
}

/// Runs part of a handler on the checker's signal stack. The program's own may be only `SIGSTKSZ`.
pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    let _signals = hold_back();
    let here = &raw const _signals as usize;
    match crate::thread::signal_stack().filter(|stack| !stack.range().contains(&here)) {
        // SAFETY: the stack is this thread's, which is not on it.
        Some(stack) => unsafe { stack.run(work) },
        None => work(),
    }
}

/// Runs a handler of either signature. Does nothing for `SIG_DFL` and `SIG_IGN`.
///
/// # Safety
/// `handler` was installed for `signal`, and the other arguments are the kernel's.
pub(crate) unsafe fn call_handler(
    handler: usize,
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    if handler > libc::SIG_IGN {
        // SAFETY: the kernel, too, passes all three arguments to every handler.
        unsafe { core::mem::transmute::<usize, Handler>(handler)(signal, info, context) };
    }
}
