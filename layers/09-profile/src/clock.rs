//! `CLOCK_MONOTONIC` at a third of its price, from the time-stamp counter.

use crate::settings::CLOCK_RATE;

#[inline(always)]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// Zero bytes are a clock that is set on its first reading.
pub struct Clock {
    base_ticks: u64,
    base_ns: u64,
    latest_ns: u64,
}

/// The rate is only measured, so the clock is set again after this many ticks. That also covers
/// a counter that jumps or differs between processors.
const RESET_AFTER: u64 = 1 << 22;

impl Clock {
    /// Never less than the last reading.
    #[inline(always)]
    pub fn now(&mut self) -> u64 {
        let mut elapsed = ticks().wrapping_sub(self.base_ticks);
        if elapsed >= RESET_AFTER {
            self.set();
            elapsed = 0;
        }
        self.latest_ns =
            self.latest_ns.max(self.base_ns + (elapsed.wrapping_mul(CLOCK_RATE.get()) >> 32));
        self.latest_ns
    }

    #[cold]
    fn set(&mut self) {
        self.base_ns = opnew_sys::clock::now().as_nanos() as u64;
        self.base_ticks = ticks();
    }
}
