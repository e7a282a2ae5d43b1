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

/// About `wanted` bytes from the end of `pages`. Whole huge pages go first: they come back with
/// one fault each, and leave their neighbours whole.
fn part_to_purge(pages: Pages, wanted: usize) -> Pages {
    let holds_huge_page = pages.start.next_multiple_of(HUGE_PAGE) + HUGE_PAGE <= pages.end();
    let unit = if holds_huge_page { HUGE_PAGE } else { GRANULE };
    let end = pages.end() / unit * unit;
    let start = end.saturating_sub(wanted) / unit * unit;
    Pages::between(start.max(pages.start.next_multiple_of(unit)), end)
}

impl Store {
    pub(super) fn levels(&self) -> Levels {
        Levels { live: self.live_bytes, dirty: self.space.of(State::Dirty).bytes() }
    }

    pub(super) fn purge_after_free(&mut self) {
        self.purge_unneeded();
        let excess = self.retention.over_cap(self.levels());
        self.purge(excess);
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
            let part = part_to_purge(span.pages(), wanted - purged);
            self.space.cut(span, part);
            self.add_discarded(part);
            purged += part.length;
        }
        self.retention.note_dirty(self.levels().dirty);
        purged
    }

    /// Adds pages that are on no list as clean ones.
    fn add_discarded(&mut self, pages: Pages) {
        self.density.note_purge(pages);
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
