//! Keeps the checker's handler installed, while the program sees the actions that it set.
//!
//! For `SIGSEGV` the checker goes first, and passes on what is not its business. For `SIGABRT` it
//! goes last. For the other signals it only stands in for the default action.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicI32, AtomicUsize, Ordering::Relaxed};

use libc::{
    SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGABRT, SIGSEGV,
    sigaction, siginfo_t, sigset_t,
};

use opnew_sys::thread::signal_bit;

use super::{call_handler, fatal, fault, with_room};
use crate::world::STOP_SIGNAL;
use crate::{Next, process, settings};

/// Until this is looked up, which cannot be done inside `malloc`, glibc's own serves.
pub static SIGACTION: Next = Next::new(c"sigaction");

/// What the program asked for, by signal, where the checker's handler has taken its place.
static DISPLACED: [(AtomicUsize, AtomicI32); 65] =
    [const { (AtomicUsize::new(SIG_DFL), AtomicI32::new(0)) }; _];

fn watched() -> impl Iterator<Item = c_int> {
    let on_demand = Some(settings().leak_signal).filter(|signal| (1..=64).contains(signal));
    fatal::CRASHES.into_iter().chain(fatal::TERMINATIONS).chain(on_demand)
}

/// Called with the first block, since other libraries' constructors run before the checker's.
pub fn start() {
    watched().for_each(displace);
}

fn own_handler() -> usize {
    handle as *const () as usize
}

fn real_action(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int {
    type SetAction = unsafe extern "C" fn(c_int, *const sigaction, *mut sigaction) -> c_int;
    unsafe extern "C" {
        fn __sigaction(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int;
    }
    // SAFETY: both are `sigaction`, and callers pass null or valid actions.
    unsafe {
        let next =
            SIGACTION.known().map(|address| core::mem::transmute::<usize, SetAction>(address));
        next.unwrap_or(__sigaction)(signal, new, old)
    }
}

fn empty_action() -> sigaction {
    // SAFETY: zero bytes are the default action with an empty mask.
    unsafe { core::mem::zeroed() }
}

fn displace(signal: c_int) {
    let mut action = empty_action();
    if real_action(signal, core::ptr::null(), &raw mut action) != 0 {
        return;
    }
    let handler = action.sa_sigaction;
    let is_displaced = handler == SIG_DFL || [SIGSEGV, SIGABRT].contains(&signal);
    if handler == own_handler() || handler == SIG_IGN || !is_displaced {
        return;
    }
    DISPLACED[signal as usize].0.store(handler, Relaxed);
    DISPLACED[signal as usize].1.store(action.sa_flags, Relaxed);
    let flags =
        if handler == SIG_DFL { SA_ONSTACK | SA_RESTART } else { action.sa_flags & !SA_RESETHAND };
    (action.sa_sigaction, action.sa_flags) = (own_handler(), flags | SA_SIGINFO);
    real_action(signal, &raw const action, core::ptr::null_mut());
}

pub fn is_handled(signal: c_int) -> bool {
    let mut action = empty_action();
    // glibc refuses its own two, and sets `errno` then.
    !(32..=STOP_SIGNAL).contains(&signal)
        && real_action(signal, core::ptr::null(), &raw mut action) == 0
        && action.sa_sigaction > SIG_IGN
}

/// Lets the next such signal end the process.
pub(super) fn restore_default(signal: c_int) {
    real_action(signal, &empty_action(), core::ptr::null_mut());
}

/// `sigaction`, as the program sees it.
///
/// # Safety
/// As for `sigaction`.
pub unsafe fn set_action(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int {
    // SAFETY: the caller's promise.
    let changed = unsafe { new.as_ref() }
        .map(|new| sigaction { sa_mask: keep_deliverable(&new.sa_mask), ..*new });
    let result = real_action(signal, changed.as_ref().map_or(new, core::ptr::from_ref), old);
    // SAFETY: the caller's promise.
    if let (0, Some(old)) = (result, unsafe { old.as_mut() })
        && old.sa_sigaction == own_handler()
    {
        let (handler, flags) = &DISPLACED[signal as usize];
        (old.sa_sigaction, old.sa_flags) = (handler.load(Relaxed), flags.load(Relaxed));
    }
    if result == 0 && !new.is_null() {
        after_change(signal, SIG_DFL);
    }
    result
}

/// Call this once the program has set a handler. Returns `old_handler` as the program knows it.
pub fn after_change(signal: c_int, old_handler: usize) -> usize {
    let known = if old_handler == own_handler() {
        DISPLACED[signal as usize].0.load(Relaxed)
    } else {
        old_handler
    };
    if watched().any(|watched| watched == signal) && process::owns_memory() {
        displace(signal);
    }
    known
}

/// Takes the checker's signals out of a set that is about to be blocked, or waited for.
///
/// A fault kills a thread that blocks `SIGSEGV`, so such a set only comes from `sigfillset`, and
/// says nothing of the signal for leak scans either.
pub fn keep_deliverable(set: &sigset_t) -> sigset_t {
    let mut set = *set;
    // SAFETY: `set` is a valid set, which starts with the kernel's mask, and so are the signals.
    unsafe {
        // `sigdelset` refuses this one, but `memset` can have added it.
        *(&raw mut set).cast::<u64>() &= !signal_bit(STOP_SIGNAL);
        if libc::sigismember(&raw const set, SIGSEGV) == 1 {
            libc::sigdelset(&raw mut set, SIGSEGV);
            if settings().leak_signal >= libc::SIGRTMIN() {
                libc::sigdelset(&raw mut set, settings().leak_signal);
            }
        }
    }
    set
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both, and they last until the handler returns.
    let (details, registers) = unsafe { (&*info, &*context.cast::<libc::ucontext_t>()) };
    if fault::absorb(details, registers) {
        return;
    }
    let (displaced, flags) = &DISPLACED[signal as usize];
    let is_one_shot = flags.load(Relaxed) & SA_RESETHAND != 0;
    match if is_one_shot { displaced.swap(SIG_DFL, Relaxed) } else { displaced.load(Relaxed) } {
        SIG_DFL => {}
        handler => {
            // SAFETY: the program's handler for this signal.
            unsafe { call_handler(handler, signal, info, context) };
            if signal != SIGABRT || !with_room(|| fatal::is_in_abort(registers)) {
                return;
            }
        }
    }
    if with_room(|| fatal::act_by_default(details, registers)) {
        // `sigsuspend` and `ppoll` go back to a mask in which the signal may be blocked.
        // SAFETY: the kernel's context, whose mask it restores.
        unsafe {
            libc::sigdelset(&raw mut (*context.cast::<libc::ucontext_t>()).uc_sigmask, signal)
        };
    }
}
