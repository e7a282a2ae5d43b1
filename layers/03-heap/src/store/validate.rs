//! Checks the invariants written above [`FreeSpace`](super::FreeSpace).

use super::Store;
use crate::map::{self, GRANULE};
use crate::span::State;
use core::ptr;
use opnew_sys::pages::Pages;

impl Store {
    /// Checks the free spans, and lists them.
    pub fn validate(&self) -> Vec<Pages> {
        let mut free = Vec::new();
        for state in State::FREE {
            let lists = self.space.of(state);
            assert_eq!(lists.longest().map(|span| span.length()).sum::<usize>(), lists.bytes());
            for span in lists.longest() {
                assert_eq!(span.state(), state);
                assert!(span.length() > 0 && (span.start() | span.end()).is_multiple_of(GRANULE));
                for end in [self.space.starting_at(span.start()), self.space.ending_at(span.end())]
                {
                    assert!(end.is_some_and(|named| ptr::eq(named, span)), "the map lost an end");
                }
                let next = self.space.starting_at(span.end());
                assert!(next.is_none_or(|next| next.state() != state), "two {state:?} spans touch");
                assert_eq!(map::class(span.start()), None);
                if state == State::Clean {
                    assert_eq!(span.pages().resident_bytes(), Some(0), "a clean span is resident");
                }
                free.push(span.pages());
            }
        }
        free.sort_by_key(|pages| pages.start);
        assert!(free.windows(2).all(|pair| pair[0].end() <= pair[1].start), "free spans overlap");
        free
    }
}
