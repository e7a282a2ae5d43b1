//! A circular list of spans, linked through the spans themselves.

use crate::span::Span;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

#[derive(Clone, Copy)]
pub struct SpanList(Option<&'static Span>);

fn follow(link: &AtomicPtr<Span>) -> &'static Span {
    // SAFETY: a span on a list has both links set, and spans are never unmapped.
    unsafe { &*link.load(Relaxed) }
}

fn join(left: &Span, right: &Span) {
    left.next.store(ptr::from_ref(right).cast_mut(), Relaxed);
    right.previous.store(ptr::from_ref(left).cast_mut(), Relaxed);
}

impl SpanList {
    pub const EMPTY: Self = Self(None);

    #[inline]
    pub fn first(&self) -> Option<&'static Span> {
        self.0
    }

    #[inline]
    pub fn push_back(&mut self, span: &'static Span) {
        let first = *self.0.get_or_insert_with(|| {
            join(span, span);
            span
        });
        join(follow(&first.previous), span);
        join(span, first);
    }

    pub fn push_front(&mut self, span: &'static Span) {
        self.push_back(span);
        self.0 = Some(span);
    }

    /// `span` must be on this list.
    #[inline]
    pub fn remove(&mut self, span: &Span) {
        let next = follow(&span.next);
        join(follow(&span.previous), next);
        if self.0.is_some_and(|first| ptr::eq(first, span)) {
            self.0 = (!ptr::eq(next, span)).then_some(next);
        }
    }

    pub fn pop(&mut self) -> Option<&'static Span> {
        self.0.inspect(|first| self.remove(first))
    }

    pub fn iter(self) -> impl Iterator<Item = &'static Span> {
        core::iter::successors(self.0, move |span| {
            Some(follow(&span.next))
                .filter(|&next| self.0.is_some_and(|first| !ptr::eq(first, next)))
        })
    }
}
