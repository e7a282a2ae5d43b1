//! Returns free memory to the kernel.

use super::retention::{Levels, TRIFLE};
use super::{SWEEPS, Store};
use crate::map::GRANULE;
use crate::settings;
use crate::span::State;
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::clock;
use opnew_sys::pages::{HUGE_PAGE, Pages};

/// A clean span this long is unmapped, so that it leaves `ulimit -v`, overcommit and core dumps.
const UNMAP_LENGTH: usize = 16 << 20;

impl Store {
    pub(super) fn levels(&self) -> Levels {
        Levels { live: self.live_bytes, dirty: self.space.of(State::Dirty).bytes() }
    }

    pub(super) fn purge_after_free(&mut self) {
        self.purge_unneeded();
        self.purge(self.retention.over_cap(self.levels()));
    }

    /// Purges what went unused for a whole purge delay.
    pub(super) fn purge_unneeded(&mut self) {
        let (dirty, delay) = (self.levels().dirty, settings::purge_delay());
        if (dirty > TRIFLE || delay.is_zero())
            && let Some(unneeded) = self.retention.end_period(clock::coarse_now(), delay, dirty)
        {
            SWEEPS.fetch_add(u32::from(!delay.is_zero()), Relaxed);
            self.purge(unneeded);
        }
    }

    /// Purges about `wanted` bytes, the longest spans first, and returns how many it did.
    pub(super) fn purge(&mut self, wanted: usize) -> usize {
        let mut purged = 0;
        while purged < wanted
            && self.space.reserve_records().is_some()
            && let Some(span) = { self.space.of(State::Dirty).longest().next() }
        {
            // Cutting at a huge page's edge leaves the pages below it whole.
            let unit = if self.has_huge_pages { HUGE_PAGE } else { GRANULE };
            let start = span.end().saturating_sub(wanted - purged) / unit * unit;
            let part = Pages::between(start.max(span.start()), span.end());
            self.space.cut(span, part);
            self.add_discarded(part);
            purged += part.length;
        }
        purged
    }

    /// Adds pages that are on no list as clean ones.
    pub(super) fn add_discarded(&mut self, pages: Pages) {
        self.density.examine_sample();
        self.retention.note_purged(pages.length);
        let clean = self.space.add(pages, State::Clean);
        if clean.length() < UNMAP_LENGTH || self.unmap(clean).is_none() {
            // SAFETY: the pages are free.
            unsafe { self.discard(pages) };
        }
    }

    /// # Safety
    /// The pages are the heap's, and their contents are not needed.
    pub unsafe fn discard(&mut self, pages: Pages) {
        if self.has_huge_pages {
            // Or the kernel would fill a partly discarded huge page again.
            let start = pages.start / HUGE_PAGE * HUGE_PAGE;
            Pages::between(start, pages.end().next_multiple_of(HUGE_PAGE)).set_huge(false);
        }
        // SAFETY: the caller's promise.
        unsafe { pages.discard() };
    }

    /// Purges every free span, and returns how many bytes that was.
    pub fn purge_all(&mut self) -> usize {
        let purged = self.purge(usize::MAX);
        self.retention = super::Retention::NEW;
        SWEEPS.fetch_add(1, Relaxed);
        purged
    }
}
