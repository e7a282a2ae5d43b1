//! Memory for tables.

use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire};
use opnew_sys::pages::{HUGE_PAGE, PAGE, Pages};

/// Points `place` at `length` zero bytes that `prepare` has seen, unless it points somewhere
/// already. `None` if memory has run out.
pub fn map_once<T>(place: &AtomicPtr<T>, length: usize, prepare: fn(Pages)) -> Option<*mut T> {
    if place.load(Acquire).is_null() {
        let pages = Pages::map(length.next_multiple_of(PAGE))?;
        prepare(pages);
        if place.compare_exchange(null_mut(), pages.start as *mut T, AcqRel, Acquire).is_err() {
            // SAFETY: pages that lost the race were never shared.
            unsafe { pages.unmap() };
        }
    }
    Some(place.load(Acquire))
}

/// For a hash table, which is soon touched all over.
pub fn map_table(length: usize) -> Option<Pages> {
    let pages = Pages::map_aligned(length, if length < HUGE_PAGE { PAGE } else { HUGE_PAGE })?;
    pages.set_huge(true);
    pages.populate();
    Some(pages)
}
