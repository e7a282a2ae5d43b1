//! Address space from the kernel, and back to it.
//!
//! The heap grows upward from a random place in an empty part of the address space. Nothing is
//! reserved, so `ulimit -v` counts only what is in use, and yet new memory adjoins the old.

use super::Store;
use crate::map::{self, GRANULE, REGION};
use crate::span::{Span, State};
use opnew_sys::pages::{HUGE_PAGE, Pages};

/// Far above executables and their `brk`, and far below where the kernel puts mappings.
const HOMES: core::ops::Range<usize> = 1 << 40..1 << 44;
const MAX_STEP: usize = 32 << 20;

impl Store {
    /// Adds a clean span of at least `length`.
    pub(super) fn grow(&mut self, length: usize) -> Option<()> {
        let vacant = self.space.of(State::Vacant).fit(length);
        vacant
            .and_then(|vacant| self.map_vacant(vacant, length))
            .or_else(|| vacant.is_none().then(|| self.open_home(length))?)
            .or_else(|| self.map_anywhere(length))
    }

    /// Makes at least the first `length` bytes of `vacant` clean.
    pub(super) fn map_vacant(&mut self, vacant: &'static Span, length: usize) -> Option<()> {
        let step = (self.live_bytes / 8).min(MAX_STEP);
        let end = (vacant.start() + length.max(step)).next_multiple_of(HUGE_PAGE).min(vacant.end());
        let pages = Pages::map_near(vacant.start(), end - vacant.start())
            .or_else(|| Pages::map_near(vacant.start(), length))?;
        if pages.start != vacant.start() {
            // Something else has settled there.
            self.space.remove(vacant);
            // SAFETY: mapped just above.
            unsafe { pages.unmap() };
            return None;
        }
        self.space.cut(vacant, pages);
        self.add_clean(pages);
        Some(())
    }

    fn open_home(&mut self, length: usize) -> Option<()> {
        // As random as the kernel made the process, and as repeatable under a debugger.
        let seed =
            (&raw const length as usize ^ &raw const map::ROOT as usize).wrapping_add(self.homes);
        let random = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
        self.homes += 1;
        let region = HOMES.start + random / REGION % (HOMES.len() / REGION) * REGION;
        let start = region + random % (REGION / 2) / HUGE_PAGE * HUGE_PAGE;
        if map::is_home(start) {
            return None;
        }
        let pages = Pages::map_near(start, length.next_multiple_of(HUGE_PAGE))?;
        if pages.start != start || self.space.map.cover(start).is_none() {
            // SAFETY: mapped just above.
            unsafe { pages.unmap() };
            return None;
        }
        self.space.map.set_home(start);
        self.space.add(Pages::between(pages.end(), region + REGION - HUGE_PAGE), State::Vacant);
        self.add_clean(pages);
        Some(())
    }

    /// For emulators and sandboxes that ignore address hints.
    fn map_anywhere(&mut self, length: usize) -> Option<()> {
        let pages = Pages::map_aligned(length.next_multiple_of(HUGE_PAGE), GRANULE)?;
        let ends = [pages.start, pages.end() - GRANULE];
        if !ends.into_iter().all(|end| self.space.map.cover(end).is_some()) {
            // SAFETY: mapped just above.
            unsafe { pages.unmap() };
            return None;
        }
        self.add_clean(pages);
        Some(())
    }

    fn add_clean(&mut self, pages: Pages) {
        pages.set_huge(false);
        self.space.add(pages, State::Clean);
    }

    /// Gives up a free span's addresses.
    pub(super) fn unmap(&mut self, span: &'static Span) -> Option<()> {
        // SAFETY: the span is free.
        unsafe { span.pages().unmap() }.then_some(())?;
        let pages = self.space.remove(span);
        if map::is_home(pages.start) {
            self.space.add(pages, State::Vacant);
        }
        Some(())
    }

    /// When the kernel refuses more, what is free may still make room. False if nothing was.
    pub fn unmap_free_spans(&mut self) -> bool {
        let mut any = false;
        for state in [State::Clean, State::Dirty] {
            while let Some(span) = { self.space.of(state).longest().next() }
                && self.unmap(span).is_some()
            {
                any = true;
            }
        }
        any
    }
}
