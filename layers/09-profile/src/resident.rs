//! How much of its own memory the process has resident.
//!
//! The file stays open. Opening it inside `malloc` would take a number from under another thread,
//! which may count on getting the lowest.

use opnew_format::profile::anonymous_resident_bytes;
use opnew_sys::descriptor::Kept;
use rustix::fd::AsFd;
use rustix::fs::{Mode, OFlags};

static STATM: Kept = Kept::none();

/// For the first look of a process. A forked child has its parent's file until then.
pub fn open() {
    STATM.close();
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    if let Ok(file) = rustix::fs::open(c"/proc/self/statm", flags, Mode::empty()) {
        STATM.copy_from(file.as_fd());
    }
}

pub fn bytes() -> Option<u64> {
    let file = STATM.get().or_else(|| {
        opnew_sys::thread::is_alone().then(open)?;
        STATM.get()
    })?;
    let mut buffer = [0; 128];
    let length = rustix::io::pread(file, &mut buffer, 0).ok()?;
    anonymous_resident_bytes(&buffer[..length])
}
