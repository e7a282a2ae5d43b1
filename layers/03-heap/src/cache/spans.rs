//! A thread's recently released large blocks, so that reusing one takes no lock.

use super::budget::Budget;
use super::period::Period;
use crate::block::stop_at_bad_release;
use crate::map::GRANULE;
use crate::span::Span;
use crate::store::Store;
use core::ptr;

const SLOTS: usize = 16;
/// Filling a longer block takes so much time that the store's lock no longer shows.
const LONGEST: usize = 2 << 20;
const MOST_BYTES: usize = 8 << 20;
/// With fewer turns than this in a period, the store's lock costs next to nothing.
const BRISK_TURNS: u32 = 64;

/// The first `count` slots are taken, the oldest first.
pub struct SpanCache {
    spans: [Option<&'static Span>; SLOTS],
    /// Copies of the spans' lengths, all in one cache line.
    lengths: [u32; SLOTS],
    count: usize,
    /// How many of the oldest have gone unused since the last sweep.
    idle: usize,
    bytes: usize,
    /// What the budget was asked for. It falls only at a sweep, as the budget is shared.
    allowed: usize,
    scratch: Scratch,
    pace: Pace,
}

/// Tells whether the thread turns from taking a large block to releasing one often enough to gain
/// from a cache. Otherwise each cached span is only a hole that the heap grows around.
struct Pace {
    has_taken: bool,
    turns: u32,
    period: Period,
    is_brisk: bool,
}

impl Pace {
    fn note_release(&mut self) {
        self.turns += u32::from(core::mem::take(&mut self.has_taken));
        if self.turns == BRISK_TURNS {
            (self.turns, self.is_brisk) = (0, self.period.renew());
        }
    }
}

/// Tells whether the thread releases each large block before it takes the next. A block that is
/// far too long then does no harm, and each wrong guess doubles the evidence that the next needs.
struct Scratch {
    /// The requested size of the last block, until it is back.
    awaited: usize,
    streak: u32,
    needed: u32,
}

impl Scratch {
    /// Notes that a block is being taken, and tells whether it is likely to come straight back.
    fn take(&mut self, size: usize) -> bool {
        if core::mem::replace(&mut self.awaited, size) != 0 {
            if self.streak >= self.needed {
                self.needed = self.needed.saturating_mul(2);
            }
            self.streak = 0;
        } else {
            self.streak = self.streak.saturating_add(1);
        }
        self.streak >= self.needed
    }
}

impl SpanCache {
    pub const NEW: Self = Self {
        spans: [None; _],
        lengths: [0; _],
        count: 0,
        idle: 0,
        bytes: 0,
        allowed: 0,
        scratch: Scratch { awaited: 0, streak: 0, needed: 64 },
        pace: Pace { has_taken: false, turns: 0, period: Period::LONG_AGO, is_brisk: false },
    };

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The newest span that holds `size` bytes with little to spare.
    pub fn take(&mut self, size: usize, align: usize) -> Option<&'static Span> {
        self.pace.has_taken = true;
        let spare = if self.scratch.take(size) { LONGEST } else { (size / 8).max(GRANULE - 1) };
        let fits = |&index: &usize| {
            (self.lengths[index] as usize).checked_sub(size).is_some_and(|extra| extra <= spare)
                && self.spans[index].is_some_and(|span| span.start() & (align - 1) == 0)
        };
        self.remove((0..self.count).rev().find(fits)?)
    }

    /// Keeps `span`, or else gives it back to the store.
    pub fn give(&mut self, span: &'static Span, budget: &mut Budget) {
        let length = span.length();
        if self.scratch.awaited == span.count() {
            self.scratch.awaited = 0;
        }
        if self.spans[..self.count].iter().flatten().any(|&cached| ptr::eq(cached, span)) {
            stop_at_bad_release(span.start());
        }
        self.pace.note_release();
        if !self.pace.is_brisk && self.allowed > 0 {
            self.sweep(true, budget);
        }
        if !self.pace.is_brisk || length > LONGEST {
            return Store::give(span);
        }
        let wanted = (self.bytes + length).min(MOST_BYTES);
        if wanted > self.allowed && budget.change(LONGEST, self.allowed, wanted) {
            self.allowed = wanted;
        }
        if length > self.allowed {
            return Store::give(span);
        }
        while self.count == SLOTS || self.bytes + length > self.allowed {
            self.evict_oldest();
        }
        (self.spans[self.count], self.lengths[self.count]) = (Some(span), length as u32);
        self.count += 1;
        self.bytes += length;
    }

    /// Gives back the spans that have gone unused since the last call, or `all` of them.
    pub fn sweep(&mut self, all: bool, budget: &mut Budget) {
        while (if all { self.count } else { self.idle }) > 0 {
            self.evict_oldest();
        }
        budget.change(LONGEST, self.allowed, self.bytes);
        (self.idle, self.allowed) = (self.count, self.bytes);
    }

    fn evict_oldest(&mut self) {
        if let Some(span) = self.remove(0) {
            Store::give(span);
        }
    }

    fn remove(&mut self, index: usize) -> Option<&'static Span> {
        let span = self.spans[index];
        self.bytes -= self.lengths[index] as usize;
        self.idle -= usize::from(index < self.idle);
        self.count -= 1;
        if index < self.count {
            self.spans.copy_within(index + 1.., index);
            self.lengths.copy_within(index + 1.., index);
        }
        span
    }
}
