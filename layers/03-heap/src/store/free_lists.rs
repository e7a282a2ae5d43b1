//! Free spans of one state, sorted into lists by length.

use crate::list::SpanList;
use crate::map::GRANULE;
use crate::span::Span;

const LISTS: usize = 128;
/// Lengths below this many granules have a list each. Above, eight lists share a power of two.
const EXACT: usize = 32;

pub struct FreeLists {
    lists: [SpanList; LISTS],
    occupied: u128,
    bytes: usize,
}

fn list_of(length: usize) -> usize {
    let granules = length / GRANULE;
    if granules < EXACT {
        return granules;
    }
    let power = granules.ilog2();
    let list = EXACT - 8 + 8 * (power - EXACT.ilog2()) as usize + (granules >> (power - 3));
    list.min(LISTS - 1)
}

impl FreeLists {
    pub const EMPTY: Self = Self { lists: [SpanList::EMPTY; _], occupied: 0, bytes: 0 };

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn insert(&mut self, span: &'static Span) {
        let list = list_of(span.length());
        self.lists[list].push_front(span);
        self.occupied |= 1 << list;
        self.bytes += span.length();
    }

    pub fn remove(&mut self, span: &Span) {
        let list = list_of(span.length());
        self.lists[list].remove(span);
        self.occupied &= !(u128::from(self.lists[list].first().is_none()) << list);
        self.bytes -= span.length();
    }

    /// Of the few shortest spans of at least `length`, the lowest. That keeps the heap compact.
    pub fn fit(&self, length: usize) -> Option<&'static Span> {
        let mut left = self.occupied & u128::MAX << list_of(length);
        let lists = core::iter::from_fn(move || {
            let list = self.lists.get(left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(list)
        });
        let spans = lists.flat_map(|list| list.iter().take(8));
        spans.filter(|span| span.length() >= length).take(4).min_by_key(|span| span.start())
    }

    /// Every span, roughly the longest first.
    pub fn longest(&self) -> impl Iterator<Item = &'static Span> {
        let mut left = self.occupied;
        let lists = core::iter::from_fn(move || {
            let list = left.checked_ilog2()?;
            left ^= 1 << list;
            Some(list as usize)
        });
        lists.flat_map(|list| self.lists[list].iter())
    }
}
