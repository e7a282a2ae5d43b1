//! Decides how much free memory stays resident.
//!
//! There is no background thread, so a program that goes idle keeps what it has. That is capped at
//! `FLOOR + live / 8 + earned`, where a program earns by needing again what was just purged. Until
//! that has become a habit, `earned` counts only up to `live`.

use core::time::Duration;

const FLOOR: usize = 8 << 20;
/// Each byte that was needed again earns this many, so that a steady churn soon stops purging.
const EARNINGS: usize = 4;
const LEAST_SLACK: usize = 10 << 20;
const MAX_EARNED: usize = 256 << 20;
/// Less free memory than this is not worth a system call.
pub const TRIFLE: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Levels {
    pub live: usize,
    pub dirty: usize,
}

pub struct Retention {
    purged_this_period: usize,
    /// Bytes that were needed again within the period that they were purged in.
    regretted: usize,
    highest_live: usize,
    period_start: Duration,
    /// The lowest `dirty` of this period: that much was not needed.
    unneeded: usize,
}

impl Retention {
    pub const NEW: Self = Self {
        purged_this_period: 0,
        regretted: 0,
        highest_live: 0,
        period_start: Duration::ZERO,
        unneeded: 0,
    };

    pub fn highest_live(&self) -> usize {
        self.highest_live
    }

    fn earned(&self, live: usize) -> usize {
        let is_habit = self.regretted > 2 * self.highest_live;
        (EARNINGS * self.regretted).min(if is_habit { MAX_EARNED } else { live.min(MAX_EARNED) })
    }

    /// How much to purge after memory was freed.
    pub fn over_cap(&mut self, levels: Levels) -> usize {
        let cap = FLOOR + levels.live / 8 + self.earned(levels.live);
        // Going well below the cap keeps purges few and large.
        let excess = if levels.dirty > cap { levels.dirty - cap + FLOOR / 2 } else { 0 };
        self.purged_this_period += excess;
        excess
    }

    /// How much to purge now that `levels` include `fresh` more bytes.
    ///
    /// When the heap reaches a new high, free memory that was of no use to it would add to the
    /// peak. At any other time the holes are part of how the program churns, and it needs them, up
    /// to a tenth above that high.
    pub fn after_growth(&mut self, levels: Levels, fresh: usize) -> usize {
        let rise = levels.live.saturating_sub(self.highest_live);
        self.highest_live += rise;
        let regretted = fresh.saturating_sub(rise).min(self.purged_this_period);
        self.purged_this_period -= regretted;
        self.regretted += regretted;
        let slack =
            if rise > 0 { levels.live / 32 } else { (self.highest_live / 10).max(LEAST_SLACK) };
        let allowed = self.highest_live + slack + TRIFLE;
        (levels.live + levels.dirty).saturating_sub(allowed).min(fresh)
    }

    pub fn note_dirty(&mut self, dirty: usize) {
        self.unneeded = self.unneeded.min(dirty);
    }

    /// How much went unused for a whole period, if one has ended.
    pub fn end_period(&mut self, now: Duration, delay: Duration, dirty: usize) -> Option<usize> {
        if now < self.period_start + delay {
            return None;
        }
        let unneeded = if delay.is_zero() { dirty } else { self.unneeded };
        if unneeded > dirty / 2 {
            self.regretted = self.regretted.min(MAX_EARNED) / 4;
        }
        (self.period_start, self.unneeded, self.purged_this_period) = (now, dirty, 0);
        Some(unneeded)
    }
}
