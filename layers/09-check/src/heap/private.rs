//! Memory that is never given back: the checker's own tables, and the pages of spans.

use opnew_sys::pages::{HUGE_PAGE, Pages};

use super::span::NO_SLOTS;
use super::{GRANULE, map};

/// Maps pages that the leak scan does not take for roots.
pub fn map_private(length: usize) -> Option<Pages> {
    map_aligned(length, GRANULE)
}

fn map_aligned(length: usize, align: usize) -> Option<Pages> {
    map::map_pages(length, align).inspect(|&pages| map::assign(pages, Some(&NO_SLOTS)))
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
            let huge = self.mapped >= HUGE_PAGE;
            let pages = if huge {
                map_aligned(length.next_multiple_of(HUGE_PAGE), HUGE_PAGE)?
            } else {
                map_private(length.max(16 * GRANULE))?
            };
            pages.set_huge(huge);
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
