//! A descriptor of opnew's own, kept where it is least in the program's way.

use core::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use rustix::fd::{BorrowedFd, IntoRawFd};
use rustix::process::{Resource, getrlimit};

/// It lies just under the usual limit, so the program's descriptors get the numbers that they
/// otherwise would. Scripts pick round numbers, and bash takes one that closes at `exec` for its own.
const USUAL_LIMIT: u64 = 1024;
const BELOW_LIMIT: i32 = 7;

pub struct Kept {
    /// Zero if there is none.
    number: AtomicI32,
    inode: AtomicU64,
}

fn inode(descriptor: BorrowedFd) -> Option<u64> {
    rustix::fs::fstat(descriptor).ok().map(|status| status.st_ino)
}

impl Kept {
    pub const fn none() -> Self {
        Self { number: AtomicI32::new(0), inode: AtomicU64::new(0) }
    }

    /// Keeps a copy of `original`, if there is room for one.
    pub fn copy_from(&self, original: BorrowedFd) {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(USUAL_LIMIT).min(USUAL_LIMIT);
        if let Ok(copy) = rustix::io::fcntl_dupfd_cloexec(original, limit as i32 - BELOW_LIMIT) {
            self.inode.store(inode(original).unwrap_or(0), Relaxed);
            self.number.store(copy.into_raw_fd(), Relaxed);
        }
    }

    /// Unless the program has closed it, or opened another file under its number.
    pub fn get(&self) -> Option<BorrowedFd<'_>> {
        let number = Some(self.number.load(Relaxed)).filter(|&number| number > 0)?;
        // SAFETY: if the program has closed it, calls on it fail.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        (inode(descriptor) == Some(self.inode.load(Relaxed))).then_some(descriptor)
    }

    pub fn close(&self) {
        if self.get().is_some() {
            // SAFETY: the descriptor is ours.
            unsafe { rustix::io::close(self.number.swap(0, Relaxed)) };
        }
    }
}
