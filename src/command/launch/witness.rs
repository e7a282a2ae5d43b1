//! Tells a signal that was sent to the whole process group from one sent to this command alone.
//!
//! The first kind has reached the program already. The kernel does not say which kind a signal is,
//! so an idle process in the group holds on to every signal that it gets.

use super::signals::with_all_blocked;
use std::process::{Child, Command, Stdio};

/// `None` where there is no `cat`. Every signal then counts as this command's own.
pub struct Witness(Option<Child>);

impl Witness {
    /// It reads a pipe, and so ends with this process at the latest.
    pub fn start() -> Self {
        let mut cat = Command::new("cat");
        cat.env_remove("LD_PRELOAD")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(with_all_blocked(|| cat.spawn().ok()))
    }

    /// Whether it has had `signal` too. The kernel serves a group's newest members first.
    pub fn has_seen(&self, signal: i32) -> bool {
        self.pending().is_some_and(|pending| pending >> (signal - 1) & 1 == 1)
    }

    fn pending(&self) -> Option<u64> {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.0.as_ref()?.id())).ok()?;
        let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
        u64::from_str_radix(mask.trim(), 16).ok()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.as_mut().map(|cat| cat.kill().and_then(|()| cat.wait()));
    }
}
