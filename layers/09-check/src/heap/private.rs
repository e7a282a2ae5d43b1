//! Memory that is never given back: the checker's own tables, and the pages of spans.

use opnew_sys::pages::{HUGE_PAGE, PAGE, Pages};

use super::span::NO_SLOTS;
use super::{GRANULE, fence, map};

/// Aligning for huge pages wastes the addresses of one, so those mappings grow to hold several.
const LARGEST_STEP: usize = 16 * HUGE_PAGE;

/// Maps pages that the leak scan does not take for roots, between two that fault.
pub fn map_private(length: usize) -> Option<Pages> {
    map_bordered(length, GRANULE)
}

fn map_bordered(length: usize, align: usize) -> Option<Pages> {
    let length = length.next_multiple_of(align);
    let padded = map::map_pages(length + align + GRANULE, GRANULE)?;
    let pages = Pages { start: (padded.start + GRANULE).next_multiple_of(align), length };
    map::assign(padded, Some(&NO_SLOTS));
    padded.set_huge(align == HUGE_PAGE);
    for border in [pages.start - PAGE, pages.end()] {
        // SAFETY: mapped just above, and not handed out.
        unsafe { fence::raise_border(border) };
    }
    Some(pages)
}

/// Cuts pieces from such pages.
pub(super) struct Private {
    next: usize,
    end: usize,
    mapped: usize,
}

impl Private {
    pub const EMPTY: Self = Self { next: 0, end: 0, mapped: 0 };

    /// Zeroed bytes. `align` is at most a granule.
    pub fn cut(&mut self, length: usize, align: usize) -> Option<usize> {
        let mut start = self.next.next_multiple_of(align);
        if start + length > self.end {
            // A small process stays small, and a big one saves page faults and TLB misses.
            let pages = match self.mapped {
                ..HUGE_PAGE => map_private(length.max(16 * GRANULE))?,
                mapped => map_bordered(length.max((mapped / 8).min(LARGEST_STEP)), HUGE_PAGE)?,
            };
            (start, self.end) = (pages.start, pages.end());
            self.mapped += pages.length;
        }
        self.next = start + length;
        Some(start)
    }

    /// # Safety
    /// Zero bytes are a valid `T`.
    pub unsafe fn zeroed<T>(&mut self, count: usize) -> Option<&'static [T]> {
        let start = self.cut(count * size_of::<T>(), align_of::<T>().max(16))?;
        // SAFETY: fresh, aligned and zeroed.
        Some(unsafe { core::slice::from_raw_parts(start as *const T, count) })
    }

    pub fn keep<T>(&mut self, value: T) -> Option<&'static T> {
        let place = self.cut(size_of::<T>(), align_of::<T>())? as *mut T;
        // SAFETY: fresh and aligned.
        unsafe {
            place.write(value);
            Some(&*place)
        }
    }
}
