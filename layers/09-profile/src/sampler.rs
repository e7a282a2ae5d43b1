//! Picks allocations so that the estimates are unbiased.
//!
//! Sample points fall on the stream of allocated bytes as a Poisson process, which no pattern in
//! the program can get in step with. A block is picked if a point falls into it, and then stands
//! for 1/p blocks, where p is the chance of that. It counts as one byte longer, so that empty
//! blocks have a chance too.

use crate::clock;
use crate::settings::SAMPLE_INTERVAL;
use opnew_record::mix;

// The bytes up to the thread's next point, plus one. It stays 0 if every allocation counts.
opnew_sys::thread_word!(mod countdown = "opnew_profile_countdown");

/// The fast way to learn that a block is not picked. If it says no, ask [`picks`].
#[inline(always)]
pub fn skips(size: usize) -> bool {
    if_skipped(size, || Some(())).is_some()
}

/// Calls `allocate` if the block is not picked, and counts its bytes if that succeeds.
#[inline(always)]
pub fn if_skipped<T>(size: usize, allocate: impl FnOnce() -> Option<T>) -> Option<T> {
    let left = countdown::get().checked_sub(size).filter(|&left| left > 1)?;
    allocate().inspect(|_| countdown::set(left - 1))
}

#[inline(always)]
pub fn picks(size: usize) -> bool {
    SAMPLE_INTERVAL.get() == 0 || reaches_point(size)
}

#[inline(never)]
fn reaches_point(size: usize) -> bool {
    if countdown::get() == 0 {
        draw();
        if skips(size) {
            return false;
        }
    }
    draw();
    true
}

/// For forked children, which would otherwise all pick the same blocks.
pub extern "C" fn start_afresh() {
    countdown::set(0);
}

fn draw() {
    // The clock differs between threads and forked children, where a generator's state would not.
    let uniform = fraction(mix(mix(0, clock::ticks()), countdown::get() as u64));
    let bytes = -libm::log(1.0 - uniform) * SAMPLE_INTERVAL.get() as f64;
    countdown::set((bytes as usize).saturating_add(1));
}

/// Changes with every allocation of the thread that was not picked.
#[inline(always)]
pub fn position() -> usize {
    countdown::get()
}

/// How many blocks a picked one stands for. `noise` rounds that up or down without bias.
#[inline(always)]
pub fn weight(size: u64, noise: impl FnOnce() -> u64) -> u64 {
    match SAMPLE_INTERVAL.get() {
        0 => 1,
        interval => (inverse_chance(size, interval) + fraction(noise())) as u64,
    }
}

#[inline(never)]
fn inverse_chance(size: u64, interval: u64) -> f64 {
    -1.0 / libm::expm1(-(size as f64 + 1.0) / interval as f64)
}

/// In `0.0..1.0`.
fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}
