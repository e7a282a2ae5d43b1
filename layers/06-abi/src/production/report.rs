//! The lines that `--stats` prints at exit.

use super::modes::Modes;
use super::role;
use core::fmt;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use opnew_sys::descriptor::Kept;
use opnew_sys::{fork, stderr};
use rustix::fd::{AsRawFd, BorrowedFd};

static WANTED: AtomicBool = AtomicBool::new(false);
/// Of standard error, which many programs close just before they exit.
static COPY: Kept = Kept::none();

pub fn prepare() {
    extern "C" fn start_afresh() {
        let counts = &role::modes().counts;
        [&counts.allocations, &counts.frees, &counts.failures]
            .iter()
            .for_each(|count| count.store(0, Relaxed));
        counts.peak_bytes.store(counts.live_bytes.load(Relaxed), Relaxed);
        // A daemon lets go of standard error, so that whoever reads from it sees the end.
        COPY.close();
    }
    WANTED.store(true, Relaxed);
    fork::in_every_child(start_afresh);
    // SAFETY: if descriptor 2 is closed, the call fails.
    COPY.copy_from(unsafe { BorrowedFd::borrow_raw(2) });
}

pub fn print(modes: &Modes) {
    if !WANTED.load(Relaxed) {
        return;
    }
    let counts = &modes.counts;
    let lines = fmt::from_fn(|formatter| {
        writeln!(formatter, "pid: {}", rustix::process::getpid().as_raw_nonzero())?;
        for (name, count) in [
            ("allocations", &counts.allocations),
            ("frees", &counts.frees),
            ("failed_allocations", &counts.failures),
            ("peak_bytes", &counts.peak_bytes),
            ("live_bytes_at_exit", &counts.live_bytes),
        ] {
            writeln!(formatter, "{name}: {}", count.load(Relaxed))?;
        }
        opnew_throw::statistics()
            .try_for_each(|(name, count)| writeln!(formatter, "{name}: {count}"))
    });
    stderr::write_to(COPY.get().map_or(2, |copy| copy.as_raw_fd()), format_args!("{lines}"));
}
