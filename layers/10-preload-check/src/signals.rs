//! The calls by which a program could take signals away from the checker.

use core::ffi::c_int;

use libc::sigset_t;
use opnew_check::{Next, signals};

nexts!(
    SIGNAL = c"signal",
    SYSV_SIGNAL = c"__sysv_signal",
    SIGSET = c"sigset",
    SIGPROCMASK = c"sigprocmask",
    PTHREAD_SIGMASK = c"pthread_sigmask",
    SIGWAIT = c"sigwait",
    SIGWAITINFO = c"sigwaitinfo",
    SIGTIMEDWAIT = c"sigtimedwait"
);

unsafe fn set_handler(next: &Next, number: c_int, handler: usize) -> usize {
    type SetHandler = unsafe extern "C" fn(c_int, usize) -> usize;
    // SAFETY: every form of `signal` has this signature, and the caller answers for the call.
    let old = unsafe { core::mem::transmute::<usize, SetHandler>(next.address())(number, handler) };
    signals::after_change(number, old)
}

unsafe fn set_mask(next: &Next, how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    type SetMask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;
    // SAFETY: both functions have this signature, and the caller answers for the call.
    unsafe {
        let blocked =
            new.as_ref().filter(|_| how != libc::SIG_UNBLOCK).map(signals::keep_deliverable);
        let new = blocked.as_ref().map_or(new, core::ptr::from_ref);
        core::mem::transmute::<usize, SetMask>(next.address())(how, new, old)
    }
}

unsafe fn wait(next: &Next, set: *const sigset_t, result: usize, timeout: usize) -> c_int {
    // SAFETY: all three functions take the set first, and the caller answers for the call.
    unsafe {
        let awaited = set.as_ref().map(signals::keep_deliverable);
        next.call([awaited.as_ref().map_or(set, core::ptr::from_ref) as usize, result, timeout])
            as c_int
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { signals::set_action(number, new, old) }
}

macro_rules! handler_setters {
    ($($next:ident: $($name:ident),+;)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(number: c_int, handler: usize) -> usize {
            // SAFETY: the caller's promise.
            unsafe { set_handler(&$next, number, handler) }
        }
    )+)*};
}

// The names in one row are aliases in glibc. The second row is `signal` in strict ISO C.
handler_setters! {
    SIGNAL: signal, bsd_signal, ssignal;
    SYSV_SIGNAL: __sysv_signal, sysv_signal;
    SIGSET: sigset;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { set_mask(&SIGPROCMASK, how, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(
    how: c_int,
    new: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { set_mask(&PTHREAD_SIGMASK, how, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigwait(set: *const sigset_t, number: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { wait(&SIGWAIT, set, number, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigwaitinfo(set: *const sigset_t, info: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { wait(&SIGWAITINFO, set, info, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigtimedwait(set: *const sigset_t, info: usize, timeout: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { wait(&SIGTIMEDWAIT, set, info, timeout) }
}
