//! The lines that `--stats` prints at exit.

use super::modes::Modes;
use super::role;
use core::fmt;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::Relaxed};
use opnew_sys::{fork, stderr};
use rustix::fd::{BorrowedFd, IntoRawFd};
use rustix::process::{Resource, getrlimit};

static WANTED: AtomicBool = AtomicBool::new(false);
/// A copy of standard error, which many programs close just before they exit, and its inode.
static COPY: AtomicI32 = AtomicI32::new(-1);
static INODE: AtomicU64 = AtomicU64::new(0);

/// The copy lies just under the usual limit. Scripts pick round numbers, and bash takes one that
/// closes at `exec` for its own.
const COPY_BELOW: u64 = 1024;

fn inode(descriptor: i32) -> Option<u64> {
    // SAFETY: if the program has closed it, the call fails.
    let descriptor = (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })?;
    rustix::fs::fstat(descriptor).ok().map(|status| status.st_ino)
}

/// Unless the program has since opened another file under the same number.
fn copy() -> Option<i32> {
    Some(COPY.load(Relaxed)).filter(|&copy| inode(copy) == Some(INODE.load(Relaxed)))
}

pub fn prepare() {
    extern "C" fn start_afresh() {
        let counts = &role::modes().counts;
        [&counts.allocations, &counts.frees, &counts.failures]
            .iter()
            .for_each(|count| count.store(0, Relaxed));
        counts.peak_bytes.store(counts.live_bytes.load(Relaxed), Relaxed);
        // A daemon lets go of standard error, so that whoever reads from it sees the end.
        if let Some(copy) = copy() {
            COPY.store(-1, Relaxed);
            // SAFETY: the descriptor is ours.
            unsafe { rustix::io::close(copy) };
        }
    }
    WANTED.store(true, Relaxed);
    fork::in_every_child(start_afresh);
    // SAFETY: if descriptor 2 is closed, the call fails.
    let original = unsafe { BorrowedFd::borrow_raw(2) };
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(COPY_BELOW).min(COPY_BELOW);
    if let Ok(copy) = rustix::io::fcntl_dupfd_cloexec(original, limit as i32 - 7) {
        COPY.store(copy.into_raw_fd(), Relaxed);
        INODE.store(inode(2).unwrap_or(0), Relaxed);
    }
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
    stderr::write_to(copy().unwrap_or(2), format_args!("{lines}"));
}
