//! Decides how much free memory stays resident.
//!
//! There is no background thread, so a program that goes idle keeps what it has. That is capped at
//! `FLOOR + live / 8 + allowance`. A program earns its allowance by needing again what was just
//! purged. It counts only up to half of `live`, until that has become a habit.

use core::time::Duration;

const FLOOR: usize = 8 << 20;
const MAX_EARNED: usize = 256 << 20;
/// Less free memory than this is not worth a system call.
pub const TRIFLE: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Levels {
    pub live: usize,
    pub dirty: usize,
}

pub struct Retention {
    earned: usize,
    /// Bytes that were needed again within the period that they were purged in.
    regretted: usize,
    purged_this_period: usize,
    period_start: Duration,
    /// The lowest `dirty` of this period: that much was not needed.
    unneeded: usize,
    highest_footprint: usize,
}

impl Retention {
    pub const NEW: Self = Self {
        earned: 0,
        regretted: 0,
        purged_this_period: 0,
        period_start: Duration::ZERO,
        unneeded: 0,
        highest_footprint: 0,
    };

    fn allowance(&self, live: usize) -> usize {
        let is_habit = self.regretted > 2 * self.highest_footprint;
        if is_habit { self.earned } else { self.earned.min(live / 2) }
    }

    /// How much to purge after memory was freed.
    pub fn over_cap(&self, levels: Levels) -> usize {
        let cap = FLOOR + levels.live / 8 + self.allowance(levels.live);
        // Going well below the cap keeps purges few and large.
        if levels.dirty > cap { levels.dirty - cap + FLOOR / 2 } else { 0 }
    }

    /// How much to purge so that `fresh` more bytes do not raise the peak for nothing.
    pub fn over_peak(&mut self, levels: Levels, fresh: usize) -> usize {
        let regretted = fresh.min(self.purged_this_period);
        self.purged_this_period -= regretted;
        self.regretted += regretted;
        self.earned = (self.earned + regretted / 2).min(MAX_EARNED);

        let footprint = levels.live + levels.dirty;
        let spare = levels.dirty.saturating_sub(TRIFLE + levels.live / 32 + self.earned / 2);
        let excess = footprint.saturating_sub(self.highest_footprint).min(spare);
        self.highest_footprint = self.highest_footprint.max(footprint - excess);
        excess
    }

    /// Whether the program has earned keeping this many bytes.
    pub fn has_earned(&self, bytes: usize) -> bool {
        self.earned >= bytes
    }

    pub fn note_dirty(&mut self, dirty: usize) {
        self.unneeded = self.unneeded.min(dirty);
    }

    pub fn note_purged(&mut self, bytes: usize) {
        self.purged_this_period += bytes;
        self.unneeded = self.unneeded.saturating_sub(bytes);
    }

    /// How much went unused for a whole period, if one has ended.
    pub fn end_period(&mut self, now: Duration, delay: Duration, dirty: usize) -> Option<usize> {
        if now < self.period_start + delay {
            return None;
        }
        let unneeded = if delay.is_zero() { dirty } else { self.unneeded };
        self.earned = self.earned.saturating_sub(unneeded);
        self.regretted = if self.earned == 0 { 0 } else { self.regretted };
        (self.period_start, self.unneeded, self.purged_this_period) = (now, dirty, 0);
        Some(unneeded)
    }
}
