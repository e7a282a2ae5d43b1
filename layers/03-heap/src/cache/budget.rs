//! Bounds what all thread caches together can hold, since an idle thread never gives it back.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What every thread may have of small blocks.
const OWN: usize = 1 << 20;
const LARGEST_SMALL_BLOCK: usize = 8 << 10;
/// What threads share for everything else, and the most of it that one may take.
const SHARED: usize = 32 << 20;
const MOST: usize = 16 << 20;

static BORROWED: AtomicUsize = AtomicUsize::new(0);

/// The bytes that one thread's cache would hold if it were full.
#[derive(Clone, Copy)]
pub struct Budget {
    small: usize,
    large: usize,
}

impl Budget {
    pub const NEW: Self = Self { small: 0, large: 0 };

    fn borrowed(self) -> usize {
        self.small.saturating_sub(OWN) + self.large
    }

    /// Changes the share for blocks of `size` from `old` to `new` bytes. Shrinking always succeeds.
    pub fn change(&mut self, size: usize, old: usize, new: usize) -> bool {
        let mut changed = *self;
        let part =
            if size <= LARGEST_SMALL_BLOCK { &mut changed.small } else { &mut changed.large };
        *part = *part - old + new;
        let (had, needs) = (self.borrowed(), changed.borrowed());
        let borrow = |all: usize| Some(all - had + needs).filter(|&all| all <= SHARED);
        let allowed = needs <= MOST
            && (had == needs || BORROWED.try_update(Relaxed, Relaxed, borrow).is_ok());
        if allowed {
            *self = changed;
        }
        allowed
    }
}
