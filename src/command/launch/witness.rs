//! Tells a signal that was sent to the whole process group from one sent to this command alone.
//!
//! The first kind has reached the program already. The kernel does not say which kind a signal is,
//! so an idle process in the group holds on to every signal that it gets.

use opnew_sys::thread::{BlockedSignals, signal_bit};
use std::process::{Child, Command, Stdio};

pub struct Witness {
    holder: Holder,
    /// What earlier holders had, and nobody has asked about yet.
    inherited: u64,
}

impl Witness {
    pub fn start() -> Self {
        Self { holder: Holder::start(), inherited: 0 }
    }

    /// Those of `signals` that it has not had too. The kernel serves a group's newest members first.
    pub fn unseen(&mut self, mut signals: Vec<i32>) -> Vec<i32> {
        let asked = signals.iter().fold(0, |mask, &signal| mask | signal_bit(signal));
        let held = self.holder.pending();
        signals.retain(|&signal| (held | self.inherited) & signal_bit(signal) == 0);
        if held & asked != 0 {
            // Only a new holder can tell whether the same signal comes again.
            let old = std::mem::replace(&mut self.holder, Holder::start());
            self.inherited |= old.pending() & !self.holder.pending();
        }
        self.inherited &= !asked;
        signals
    }
}

/// `None` where there is no `cat`. Every signal then counts as this command's own.
struct Holder(Option<Child>);

impl Holder {
    /// It reads a pipe, and so ends with this process at the latest.
    fn start() -> Self {
        let mut cat = Command::new("cat");
        cat.env_remove("LD_PRELOAD")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let _blocked = BlockedSignals::all();
        Self(cat.spawn().ok())
    }

    fn pending(&self) -> u64 {
        let read = |cat: &Child| {
            let status = std::fs::read_to_string(format!("/proc/{}/status", cat.id())).ok()?;
            let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
            u64::from_str_radix(mask.trim(), 16).ok()
        };
        self.0.as_ref().and_then(read).unwrap_or(0)
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        let _ = self.0.as_mut().map(|cat| cat.kill().and_then(|()| cat.wait()));
    }
}
