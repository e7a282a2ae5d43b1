//! A yes or no that is worked out once.

use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

const UNKNOWN: u8 = 0;
const NO: u8 = 1;
const YES: u8 = 2;

/// Nothing waits, so threads that race may each ask.
pub struct Answer(AtomicU8);

impl Answer {
    pub const fn new() -> Self {
        Self(AtomicU8::new(UNKNOWN))
    }

    #[inline]
    pub fn get_or_ask(&self, ask: impl FnOnce() -> bool) -> bool {
        if self.0.load(Relaxed) == UNKNOWN {
            self.0.store(if ask() { YES } else { NO }, Relaxed);
        }
        self.0.load(Relaxed) == YES
    }
}
