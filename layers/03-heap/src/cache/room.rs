//! A cache and its front, side by side in memory that stays where it is.

use super::front::Front;
use super::{Cache, Source};
use core::cell::UnsafeCell;

#[repr(C)]
pub struct Room {
    pub front: Front,
    cache: UnsafeCell<Option<Cache>>,
}

impl Room {
    pub const fn bare() -> Self {
        Self { front: Front::new(), cache: UnsafeCell::new(None) }
    }

    /// Makes the cache, once the room is in its place.
    ///
    /// # Safety
    /// No other thread knows of the room yet.
    pub(super) unsafe fn furnish(&'static self, source: Source) {
        // SAFETY: the caller's promise.
        unsafe { *self.cache.get() = Some(Cache::new(&self.front, source)) };
    }

    /// # Safety
    /// The room is furnished, and the caller's alone. It is not inside another such call on it.
    #[inline]
    pub(super) unsafe fn with_cache<T>(&self, work: impl FnOnce(&mut Cache) -> T) -> T {
        // SAFETY: the caller's promise makes this the only reference.
        work(unsafe { (*self.cache.get()).as_mut().unwrap_unchecked() })
    }
}
