//! Finds a descriptor in a process that has used them all up.

use alloc::vec::Vec;
use core::ffi::{c_int, c_void};

use libc::{CLONE_SIGHAND, CLONE_THREAD, CLONE_VFORK, CLONE_VM};
use opnew_sys::syscall::syscall;
use opnew_sys::thread::BlockedSignals;

const STACK_LENGTH: usize = 64 << 10;

/// Runs `work` in a thread that has a copy of the descriptors, less one. The caller waits, so the
/// two can share their thread-local storage. `None` if there can be no such thread.
pub fn with_spare<T>(mut work: impl FnMut() -> T) -> Option<T> {
    extern "C" fn enter(work: *mut c_void) -> c_int {
        // SAFETY: only this thread's copy is closed, and `work` is the closure below.
        unsafe {
            let _ = syscall(libc::SYS_close, [0]);
            (*work.cast::<&mut dyn FnMut()>())();
        }
        0
    }
    let mut stack = Vec::<u8>::new();
    stack.try_reserve_exact(STACK_LENGTH).ok()?;
    let top = stack.as_mut_ptr().wrapping_add(STACK_LENGTH);
    let mut result = None;
    let mut work: &mut dyn FnMut() = &mut || result = Some(work());
    let _signals = BlockedSignals::all();
    let flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK;
    // SAFETY: the call returns once the thread has ended, so the stack and the closure outlive it.
    unsafe { libc::clone(enter, top.cast(), flags, (&raw mut work).cast()) };
    result
}
