//! Bounds what all thread caches together can hold, since an idle thread never gives it back.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What every thread may have.
const OWN: usize = 1 << 20;
const MOST: usize = 16 << 20;
/// What threads share, for anything above their own.
const SHARED: usize = 32 << 20;

static BORROWED: AtomicUsize = AtomicUsize::new(0);

/// The bytes that one thread's bins would hold if all were full.
pub struct Budget(usize);

impl Budget {
    pub const NEW: Self = Self(0);

    /// Changes one bin's share from `old` to `new` bytes. Shrinking always succeeds.
    pub fn change(&mut self, old: usize, new: usize) -> bool {
        let total = self.0 - old + new;
        let (had, needs) = (self.0.saturating_sub(OWN), total.saturating_sub(OWN));
        let borrow = |all: usize| Some(all - had + needs).filter(|&all| all <= SHARED);
        let allowed = total <= MOST
            && (had == needs || BORROWED.try_update(Relaxed, Relaxed, borrow).is_ok());
        if allowed {
            self.0 = total;
        }
        allowed
    }
}
