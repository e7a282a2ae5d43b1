//! The program starts with the signal dispositions that this command was started with.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Bit `n` is set if signal `n` was ignored at start, as `nohup` arranges for `SIGHUP`.
static IGNORED: AtomicU64 = AtomicU64::new(0);

// Before `main`, because Rust's runtime ignores `SIGPIPE` there.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_IGNORED: extern "C" fn() = note_ignored;

extern "C" fn note_ignored() {
    for signal in 1..32 {
        // SAFETY: zero is a valid `sigaction`, and the call only reads the disposition into it.
        let handler = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction
        };
        IGNORED.fetch_or(u64::from(handler == libc::SIG_IGN) << signal, Relaxed);
    }
}

pub fn inherit_dispositions(command: &mut Command) {
    let ignored = IGNORED.load(Relaxed);
    if ignored == 0 {
        // Without a hook, the standard library can start the child the fast way.
        return;
    }
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            for signal in (1..32).filter(|signal| ignored >> signal & 1 == 1) {
                libc::signal(signal, libc::SIG_IGN);
            }
            Ok(())
        });
    }
}
