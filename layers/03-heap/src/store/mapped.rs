//! Blocks so large that each is a mapping of its own, which the kernel can move without copying.

use super::Store;
use super::density::Fill;
use crate::map::GRANULE;
use crate::span::{Span, State};
use opnew_sys::pages::{HUGE_PAGE, Pages};

impl Store {
    pub(super) fn map_block(
        &mut self,
        length: usize,
        align: usize,
        fill: Fill,
    ) -> Option<&'static Span> {
        let pages = self.with_room(|| Pages::map_aligned(length, align.max(HUGE_PAGE)))?;
        let span = self.space.record(pages, State::Mapped);
        self.adopt(span, pages, fill);
        Some(span)
    }

    pub(super) fn remap_block(&mut self, span: &'static Span, length: usize) -> Option<()> {
        let old = span.pages();
        // SAFETY: the caller is resizing the block, and takes its new address from the span.
        let new = self.with_room(|| unsafe { old.remap(length) })?;
        self.live_bytes -= old.length;
        self.mapped_bytes -= old.length;
        span.set_pages(new);
        self.adopt(
            span,
            Pages::between(new.end().min(new.start + old.length), new.end()),
            Fill::Unknown,
        );
        Some(())
    }

    pub(super) fn unmap_block(&mut self, span: &'static Span) {
        self.density.note_purge(span.pages());
        self.mapped_bytes -= span.length();
        // SAFETY: the block was released.
        unsafe {
            if !span.pages().unmap() {
                span.pages().discard();
            }
        }
        self.space.retire(span);
    }

    /// Runs a system call that maps memory, such that [`Store::adopt`] cannot fail after it.
    fn with_room(&mut self, map: impl Fn() -> Option<Pages>) -> Option<Pages> {
        let attempt = |store: &mut Self| {
            store.space.reserve_records()?;
            store.space.map.reserve()?;
            map()
        };
        attempt(self).or_else(|| self.unmap_free_spans().then(|| attempt(self))?)
    }

    fn adopt(&mut self, span: &'static Span, fresh: Pages, fill: Fill) {
        // The first granule that lies wholly inside the block, as `Span::block_at` expects.
        let key = span.start().next_multiple_of(GRANULE);
        self.space.map.cover(key).expect("a leaf was reserved");
        self.space.map.set_span(key, span);
        if fresh.length > 0 {
            // All or nothing, because older kernels cannot move a block whose parts differ.
            let huge = self.density.huge_bytes(fresh, fill, self.heap_size(fresh.length));
            span.pages().set_huge(huge >= fresh.length / 2);
        }
        self.live_bytes += span.length();
        self.mapped_bytes += span.length();
        self.make_way_for(fresh.length);
    }
}
