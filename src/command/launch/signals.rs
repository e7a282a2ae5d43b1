//! The program starts with the signal dispositions and mask that this command was started with.

use opnew_sys::thread::{BlockedSignals, signal_bit, swap_signal_mask};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The signals that were ignored at start, as `nohup` arranges for `SIGHUP`.
static IGNORED: AtomicU64 = AtomicU64::new(0);
static BLOCKED: AtomicU64 = AtomicU64::new(0);

// Before `main`, because Rust's runtime ignores `SIGPIPE` there.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED: extern "C" fn() = note_inherited;

extern "C" fn note_inherited() {
    for signal in 1..=64 {
        // SAFETY: zero is a valid `sigaction`, and the call only reads the disposition into it.
        let handler = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction
        };
        IGNORED.fetch_or(if handler == libc::SIG_IGN { signal_bit(signal) } else { 0 }, Relaxed);
    }
    BLOCKED.store(BlockedSignals::all().former(), Relaxed);
}

pub fn unblock_all() {
    swap_signal_mask(0);
}

fn was_ignored(signal: i32) -> bool {
    IGNORED.load(Relaxed) & signal_bit(signal) != 0
}

pub fn inherit(command: &mut Command) {
    if IGNORED.load(Relaxed) | BLOCKED.load(Relaxed) == 0 {
        // Without a hook, the standard library can start the child the fast way.
        return;
    }
    // SAFETY: both calls may be made between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            for signal in (1..=64).filter(|&signal| was_ignored(signal)) {
                libc::signal(signal, libc::SIG_IGN);
            }
            swap_signal_mask(BLOCKED.load(Relaxed));
            Ok(())
        });
    }
}

/// A flag that is raised when the user asks this command to end.
pub fn end_request() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::<AtomicBool>::default();
    let endings = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
    for signal in endings.into_iter().filter(|&signal| !was_ignored(signal)) {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}
