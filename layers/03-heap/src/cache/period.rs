//! Tells a thread that is busy with the heap from one that only comes back to it now and then.

use opnew_sys::clock;

const MILLISECONDS: u128 = 8;

/// A short stretch of time.
#[derive(Clone, Copy)]
pub struct Period(u16);

impl Period {
    pub const LONG_AGO: Self = Self(0);

    fn now() -> Self {
        Self((clock::coarse_now().as_millis() / MILLISECONDS) as u16)
    }

    /// Moves on to the present period, and tells whether this was that one or the one before.
    pub fn renew(&mut self) -> bool {
        let before = core::mem::replace(self, Self::now());
        self.0.wrapping_sub(before.0) <= 1
    }
}
