//! Says how far the reruns have come: in place on a terminal, now and then in a log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

pub struct Progress {
    total: usize,
    on_terminal: bool,
    shown: Option<Instant>,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        let mut progress = Self { total, on_terminal: io::stderr().is_terminal(), shown: None };
        progress.show(0, 0);
        progress
    }

    pub fn show(&mut self, done: usize, harmful: u64) {
        let (pause, end) = if self.on_terminal {
            (Duration::from_millis(100), "\r")
        } else {
            (Duration::from_secs(10), "\n")
        };
        if self.shown.is_none_or(|shown| shown.elapsed() >= pause) {
            self.shown = Some(Instant::now());
            let line = format!(
                "opnew check: failing each new: {done} of {} stacks tried, {harmful} did harm{end}",
                self.total
            );
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.on_terminal {
            let _ = io::stderr().write_all(b"\x1b[K");
        }
    }
}
