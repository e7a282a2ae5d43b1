//! How many blocks a thread may cache of one class.
//!
//! A bin starts small and doubles up to its usual size. It grows further only while it keeps
//! running both empty and full, and shrinks again when a big structure is being freed. Each
//! doubling must be earned: recent misses have to cost about what faulting in the memory would.

use super::period::Period;
use crate::class::Class;

/// A bin of level `n` has `2^n` slots, and so holds one block fewer. Level 0 has no stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level(u8);

impl Level {
    pub const NONE: Self = Self(0);

    pub fn slots(self) -> usize {
        1 << self.0
    }

    pub fn capacity(self) -> usize {
        self.slots() - 1
    }

    /// The level that holds about `bytes`, but at least one block and at most `blocks`.
    fn holding(class: Class, bytes: usize, blocks: usize) -> Self {
        Self((bytes / class.size() + 1).clamp(2, blocks).ilog2() as u8)
    }

    fn first(class: Class) -> Self {
        Self::holding(class, 2 << 10, 16)
    }

    fn usual(class: Class) -> Self {
        Self::holding(class, 32 << 10, 512)
    }

    fn highest(class: Class) -> Self {
        Self::holding(class, 2 << 20, 32 << 10)
    }

    fn doubled(self, class: Class) -> Self {
        Self(self.0 + 1).max(Self::first(class))
    }
}

#[derive(Clone, Copy)]
pub struct Policy {
    pub level: Level,
    /// Whether the last flush was spread over many slabs.
    scattered: bool,
    /// Blocks flushed since the bin last ran empty.
    flushed: u32,
    /// The bin's height at the last sweep, or `MISSED` if it has run empty or full since.
    swept_height: u16,
    /// What the misses of the current period have cost, counted in blocks moved.
    missed: u32,
    period: Period,
    /// Blocks taken from shelves, less those given back.
    drawn: u32,
}

/// A miss costs as much as moving this many more blocks.
const MISS_OVERHEAD: usize = 48;
/// Moving one block costs as much as faulting in this many bytes.
const BYTES_PER_MOVE: usize = 8;
/// A long bin that runs full may have been only just too short.
const MOST_IN_FIRST_FLUSH: usize = 1024;
const LIGHT_USE: usize = 32 << 10;

const MISSED: u16 = u16::MAX;

impl Policy {
    pub const NEW: Self = Self {
        level: Level::NONE,
        scattered: false,
        flushed: 0,
        swept_height: 0,
        missed: 0,
        period: Period::LONG_AGO,
        drawn: 0,
    };

    /// The level to have after running empty.
    pub fn ran_empty(&mut self, class: Class) -> Level {
        self.swept_height = MISSED;
        let swings = core::mem::take(&mut self.flushed) > 0;
        let ceiling = if swings { Level::highest(class) } else { Level::usual(class) };
        self.after_miss(class, ceiling)
    }

    fn after_miss(&mut self, class: Class, ceiling: Level) -> Level {
        self.missed = self.missed.saturating_add((MISS_OVERHEAD + self.batch(class)) as u32);
        let price = self.level.capacity() * class.size() / BYTES_PER_MOVE;
        if self.level >= ceiling || (self.missed as usize) < price {
            return self.level;
        }
        let is_recent = self.period.renew();
        self.missed = 0;
        if is_recent || self.level == Level::NONE { self.level.doubled(class) } else { self.level }
    }

    /// How many blocks an empty bin takes.
    pub fn batch(&self, class: Class) -> usize {
        (self.level.slots().min(Level::usual(class).slots()) / 2).max(1)
    }

    /// The level to have after running full.
    pub fn ran_full(&mut self, class: Class) -> Level {
        self.swept_height = MISSED;
        let usual = Level::usual(class);
        if self.flushed as usize <= 2 * Level::highest(class).slots() {
            self.after_miss(class, usual)
        } else if self.scattered {
            // Each block that stays cached would keep a whole slab from being freed.
            usual.min(Level(5))
        } else {
            usual
        }
    }

    /// How many blocks a full bin keeps. One that only fills has no use for any.
    pub fn keep(&self) -> usize {
        let first_flush = (self.level.slots() / 2).min(MOST_IN_FIRST_FLUSH);
        if self.flushed == 0 { self.level.capacity() - first_flush } else { 0 }
    }

    pub fn is_lightly_used(&self, class: Class) -> bool {
        (self.drawn as usize) * class.size() < LIGHT_USE
    }

    pub fn forget_use(&mut self) {
        self.drawn = 0;
    }

    pub fn note_refill(&mut self, blocks: usize) {
        self.drawn = self.drawn.saturating_add(blocks as u32);
    }

    pub fn note_flush(&mut self, blocks: usize, runs: usize) {
        self.drawn = self.drawn.saturating_sub(blocks as u32);
        self.flushed = self.flushed.saturating_add(blocks as u32);
        self.scattered = runs > blocks / 2;
    }

    /// Whether the bin seems unused since the last sweep.
    pub fn is_idle(&mut self, height: usize) -> bool {
        core::mem::replace(&mut self.swept_height, height as u16) == height as u16
    }
}
