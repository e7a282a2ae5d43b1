//! Chooses free pages for a new or growing span.

use super::density::Fill;
use super::{SWEEPS, Store};
use crate::map::GRANULE;
use crate::span::{Span, State};
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::pages::{HUGE_PAGE, Pages};

/// Pages taken out of the free space.
pub struct Claim {
    pub pages: Pages,
    /// Everything from this address on is zero and untouched.
    pub fresh_from: usize,
    pub is_huge: bool,
}

impl Store {
    pub(super) fn place(&mut self, length: usize, align: usize, fill: Fill) -> Option<Claim> {
        let first = loop {
            match self.space.reserve_records().and_then(|()| self.find_room(length, align)) {
                Some(first) => break first,
                None => self.unmap_free_spans().then_some(())?,
            }
        };
        let start = (first.start() + align - 1) & !(align - 1);
        Some(self.claim(first, Pages { start, length }, fill))
    }

    /// The first of some adjoining mapped free spans that have room together.
    fn find_room(&mut self, length: usize, align: usize) -> Option<&'static Span> {
        let dirty = self.space.of(State::Dirty);
        let (exact, may_join) = (dirty.fit(length), align == GRANULE);
        let length = length + align - GRANULE;
        let aligned = exact.filter(|span| span.start().is_multiple_of(align));
        if let Some(span) = aligned.or_else(|| exact.and_then(|_| dirty.fit(length))) {
            return Some(span);
        }
        // Resident memory that is too short still saves its share of page faults.
        let runs = dirty.longest().take(if may_join { 4 } else { 0 });
        let joinable = runs
            .filter(|span| self.shortfall(span.start(), length).is_some())
            .min_by_key(|span| span.start());
        if let Some(span) = joinable.filter(|span| self.map_room(span.start(), length).is_some()) {
            return Some(span);
        }
        self.space.of(State::Clean).fit(length).or_else(|| {
            self.grow(length)?;
            self.space.of(State::Clean).longest().find(|span| span.length() >= length)
        })
    }

    /// If `length` bytes from `start` are all free: where the mapped ones end.
    fn shortfall(&self, start: usize, length: usize) -> Option<usize> {
        let mut next = start;
        while next < start + length {
            let span = self.space.starting_at(next)?;
            if span.state() == State::Vacant {
                return (span.end() >= start + length).then_some(next);
            }
            next = span.end();
        }
        Some(start + length)
    }

    /// Makes sure that `length` bytes from `start` are free and mapped.
    pub(super) fn map_room(&mut self, start: usize, length: usize) -> Option<()> {
        let mapped_end = self.shortfall(start, length)?;
        match start + length - mapped_end {
            0 => Some(()),
            missing => self.map_vacant(self.space.starting_at(mapped_end)?, missing),
        }
    }

    /// Takes `pages`, which start in `first` and lie in adjoining mapped free spans.
    pub(super) fn claim(&mut self, first: &'static Span, pages: Pages, fill: Fill) -> Claim {
        let mut claim = Claim { pages, fresh_from: pages.start, is_huge: false };
        let (mut span, mut next, mut fresh) = (first, pages.start, 0);
        loop {
            let part = Pages::between(next, span.end().min(pages.end()));
            if span.state() == State::Dirty {
                self.space.cut(span, part);
                claim.fresh_from = part.end();
            } else {
                claim.is_huge |= self.commit(span, part, fill);
                fresh += part.length;
            }
            next = part.end();
            if next == pages.end() {
                break;
            }
            span = self.space.starting_at(next).expect("the spans adjoin");
        }
        self.live_bytes += pages.length;
        self.retention.note_dirty(self.levels().dirty);
        if fresh > 0 {
            self.make_way_for(fresh);
        }
        claim
    }

    /// How large the heap has been, or will be with `fresh` more bytes.
    pub(super) fn heap_size(&self, fresh: usize) -> usize {
        self.retention.highest_live().max(self.live_bytes + self.levels().dirty + fresh)
    }

    /// Takes `part` out of a clean span. True if it put huge pages there.
    fn commit(&mut self, clean: &'static Span, part: Pages, fill: Fill) -> bool {
        let allowed = self.density.huge_bytes(part, fill, self.heap_size(part.length));
        let end = clean.end().min(part.start + allowed);
        let (start, end) = (part.start.next_multiple_of(HUGE_PAGE), end / HUGE_PAGE * HUGE_PAGE);
        if start >= end {
            self.space.cut(clean, part);
            return false;
        }
        Pages::between(start, end).set_huge(true);
        self.has_huge_pages = true;
        self.space.cut(clean, Pages::between(part.start, end.max(part.end())));
        if end > part.end() {
            // The rest of the last huge page becomes resident along with it.
            self.density.note_overshoot(end - part.end());
            self.space.add(Pages::between(part.end(), end), State::Dirty);
        }
        true
    }

    /// Keeps idle memory, free or cached, from adding to the peak as the heap grows.
    pub(super) fn make_way_for(&mut self, fresh: usize) {
        self.fresh_since_sweep += fresh;
        if self.fresh_since_sweep > (self.live_bytes / 16).max(1 << 20) {
            self.fresh_since_sweep = 0;
            SWEEPS.fetch_add(1, Relaxed);
        }
        self.purge_unneeded();
        let excess = self.retention.after_growth(self.levels(), fresh);
        self.purge(excess);
    }
}
