//! Pages that the first thread to need them maps for all.

use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire};
use opnew_sys::pages::{PAGE, Pages};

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
