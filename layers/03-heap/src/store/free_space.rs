//! The free spans, joined with their neighbours.

use super::free_lists::FreeLists;
use crate::list::SpanList;
use crate::map::{self, GRANULE};
use crate::metadata;
use crate::span::{Span, State};
use opnew_sys::pages::Pages;

/// The most records that one operation of the store needs.
const RECORDS_AT_ONCE: usize = 8;

/// No two spans of one state touch, and the map names each at both of its ends.
pub struct FreeSpace {
    pub map: map::Writer,
    lists: [FreeLists; 3],
    retired: SpanList,
    retired_count: usize,
    epoch: u32,
}

impl FreeSpace {
    pub const fn new(epoch: u32) -> Self {
        Self {
            map: map::Writer::NEW,
            lists: [FreeLists::EMPTY; 3],
            retired: SpanList::EMPTY,
            retired_count: 0,
            epoch,
        }
    }

    /// An empty space that takes none of this one's spans for its own.
    pub fn successor(&self) -> Self {
        Self::new(self.epoch + 1)
    }

    pub fn of(&self, state: State) -> &FreeLists {
        &self.lists[state as usize - State::Dirty as usize]
    }

    fn of_mut(&mut self, state: State) -> &mut FreeLists {
        &mut self.lists[state as usize - State::Dirty as usize]
    }

    /// Call before an operation that splits spans, so that it cannot fail half way.
    pub fn reserve_records(&mut self) -> Option<()> {
        while self.retired_count < RECORDS_AT_ONCE {
            self.retire(metadata::keep(Span::default())?);
        }
        Some(())
    }

    /// A record for pages that are not free.
    pub fn record(&mut self, pages: Pages, state: State) -> &'static Span {
        let span = self.retired.pop().expect("records were reserved");
        self.retired_count -= 1;
        span.set_pages(pages);
        span.set_state(state);
        span
    }

    pub fn retire(&mut self, span: &'static Span) {
        span.set_state(State::Retired);
        self.retired.push_front(span);
        self.retired_count += 1;
    }

    fn listed(&self, address: usize) -> Option<&'static Span> {
        map::span(address)
            .filter(|span| State::FREE.contains(&span.state()) && span.epoch() == self.epoch)
    }

    pub fn starting_at(&self, address: usize) -> Option<&'static Span> {
        self.listed(address).filter(|span| span.start() == address)
    }

    pub fn ending_at(&self, address: usize) -> Option<&'static Span> {
        self.listed(address - GRANULE).filter(|span| span.end() == address)
    }

    /// Adds free pages, and returns the span that they became part of.
    pub fn add(&mut self, mut pages: Pages, state: State) -> &'static Span {
        for neighbour in [self.ending_at(pages.start), self.starting_at(pages.end())] {
            if let Some(neighbour) = neighbour.filter(|span| span.state() == state) {
                let other = self.remove(neighbour);
                pages = Pages::between(pages.start.min(other.start), pages.end().max(other.end()));
            }
        }
        self.list(pages, state)
    }

    fn list(&mut self, pages: Pages, state: State) -> &'static Span {
        let span = self.record(pages, state);
        span.set_epoch(self.epoch);
        self.map.set_span(pages.start, span);
        self.map.set_span(pages.end() - GRANULE, span);
        self.of_mut(state).insert(span);
        span
    }

    /// Takes a whole span out, and returns its pages.
    pub fn remove(&mut self, span: &'static Span) -> Pages {
        self.of_mut(span.state()).remove(span);
        self.retire(span);
        span.pages()
    }

    /// Takes `part` out of `span`, and leaves the rest as it was.
    pub fn cut(&mut self, span: &'static Span, part: Pages) {
        let (state, whole) = (span.state(), self.remove(span));
        for rest in
            [Pages::between(whole.start, part.start), Pages::between(part.end(), whole.end())]
        {
            if rest.length > 0 {
                self.list(rest, state);
            }
        }
    }
}
