//! The slots that are in no thread's hands, shared by all.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use opnew_sys::pages::Pages;

use super::private::{Private, map_private};
use super::span::{NO_SLOTS, Span, SpanList};
use super::{Class, GRANULE, Slot, map, signature};
use crate::shared::{Fresh, Lock, Shared};

const LARGEST_DENSE_SLOT: usize = 16 << 10;
/// From this size on, a partly used long span for each class no longer matters.
const BIG_HEAP: usize = 32 << 20;

pub(super) static STORE: Shared<Store> = Shared::new(Lock::Store);

pub(super) struct Store {
    /// Spans with slots in stock, by class.
    stocked: [SpanList; Class::SHARED],
    /// Descriptions with no pages, by class.
    spare: [SpanList; Class::SHARED + 2],
    /// Descriptions whose pages any plain class may take: of one granule, and of more.
    idle: [SpanList; 2],
    tables: Private,
    dense_spans: Private,
    span_bytes: usize,
    /// The bytes that have come back since idle spans were last looked for.
    returned_bytes: usize,
    /// Zero until first used.
    epoch: u32,
}

impl Fresh for Store {
    const FRESH: Self = Self {
        stocked: [SpanList::EMPTY; _],
        spare: [SpanList::EMPTY; _],
        idle: [SpanList::EMPTY; _],
        tables: Private::EMPTY,
        dense_spans: Private::EMPTY,
        span_bytes: 0,
        returned_bytes: 0,
        epoch: 0,
    };
}

impl Store {
    /// Hands over `wanted` slots in address order, so that blocks made together lie together.
    /// Returns how many there were: fewer if memory has run out.
    #[inline(always)]
    pub fn take(&mut self, class: Class, wanted: usize, mut receive: impl FnMut(Slot)) -> usize {
        let mut taken = 0;
        while let Some(span) = self.stocked[class.index()].top().or_else(|| self.new_span(class)) {
            taken += span.take(wanted - taken, &mut receive);
            if taken == wanted {
                break;
            }
            span.listed.store(0, Relaxed);
            self.stocked[class.index()].pop();
        }
        taken
    }

    #[inline(always)]
    pub fn give(&mut self, slot: Slot) {
        if let Some(span) = map::span_at(slot.start()) {
            span.restock(slot);
            self.returned_bytes += slot.class().room();
            self.list(span);
        }
    }

    /// A description for a span of `class`, with every slot vacant.
    pub fn describe(&mut self, class: Class) -> Option<&'static Span> {
        self.spare[class.index()].pop().or_else(|| Span::new(class, &mut self.tables))
    }

    /// Takes back the description of a span that is no longer in the map.
    pub fn forget(&mut self, span: &'static Span) {
        self.spare[span.class.index()].push(span);
    }

    #[inline(always)]
    fn list(&mut self, span: &'static Span) {
        // A forked child may start a fresh store, whose lists lack the old one's spans.
        static EPOCHS: AtomicU32 = AtomicU32::new(1);
        if self.epoch == 0 {
            self.epoch = EPOCHS.fetch_add(1, Relaxed);
        }
        if span.listed.load(Relaxed) != self.epoch {
            span.listed.store(self.epoch, Relaxed);
            self.stocked[span.class.index()].push(span);
        }
    }

    fn new_span(&mut self, class: Class) -> Option<&'static Span> {
        let span = self.describe(class)?;
        let Some(pages) = self.idle_pages(class).or_else(|| self.fresh_pages(class)) else {
            self.forget(span);
            return None;
        };
        span.place(pages, class.margin());
        map::assign(pages, Some(span));
        self.list(span);
        Some(span)
    }

    fn fresh_pages(&mut self, class: Class) -> Option<Pages> {
        let length = class.span_length();
        self.span_bytes += length;
        // Those may be huge pages. Signatures touch most pages of such slots anyway.
        let is_dense = class.is_plain() && class.room() <= LARGEST_DENSE_SLOT;
        if length == GRANULE || is_dense && self.span_bytes > BIG_HEAP {
            return Some(Pages { start: self.dense_spans.cut(length, GRANULE)?, length });
        }
        map_private(length)
    }

    fn idle_pages(&mut self, class: Class) -> Option<Pages> {
        if !class.is_plain() {
            return None;
        }
        if self.returned_bytes > self.span_bytes / 16 {
            self.collect_idle();
        }
        let idle = self.idle[usize::from(class.span_length() > GRANULE)].pop()?;
        self.forget(idle);
        Some(idle.pages())
    }

    /// Frees the plain spans that hold no block. A damaged one stays, for the damage to be found.
    fn collect_idle(&mut self) {
        self.returned_bytes = 0;
        for stocked in &mut self.stocked {
            let mut spans = core::mem::replace(stocked, SpanList::EMPTY);
            while let Some(span) = spans.pop() {
                let is_idle = span.class.is_plain()
                    && span.is_fully_stocked()
                    && span.slots().all(|slot| signature::is_intact(slot.block()));
                if is_idle {
                    span.listed.store(0, Relaxed);
                    span.slots().for_each(Slot::vacate);
                    map::assign(span.pages(), Some(&NO_SLOTS));
                    self.idle[usize::from(span.pages().length > GRANULE)].push(span);
                } else {
                    stocked.push(span);
                }
            }
        }
    }
}
