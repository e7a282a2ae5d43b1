//! Shows that long work is going on. Work that is soon over shows nothing.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// Runs `work`, and meanwhile says `activity` and the time so far: in place on a terminal, now and
/// then in a log.
pub fn with_progress<T>(activity: &str, work: impl FnOnce() -> T) -> T {
    let (finished, finish) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let on_terminal = io::stderr().is_terminal();
            let (pause, end) = if on_terminal {
                (Duration::from_secs(1), '\r')
            } else {
                (Duration::from_secs(5), '\n')
            };
            let started = Instant::now();
            while finish.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let _ = write!(
                    io::stderr(),
                    "opnew: {activity} ({} s){end}",
                    started.elapsed().as_secs()
                );
            }
            if on_terminal && started.elapsed() >= pause {
                let _ = write!(io::stderr(), "\x1b[K");
            }
        });
        let result = work();
        drop(finished);
        result
    })
}
