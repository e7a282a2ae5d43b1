//! How a thread cache changes hands without a lock. Whoever gets one sees all that its last holder
//! wrote to it.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

/// An atomic word. The model checker brings its own.
pub trait Word {
    fn load(&self, order: Ordering) -> usize;
    fn store(&self, new: usize, order: Ordering);
    fn replace_if(&self, expected: usize, new: usize, order: Ordering) -> bool;
}

macro_rules! implement_word {
    ($atomic:ty) => {
        impl Word for $atomic {
            fn load(&self, order: Ordering) -> usize {
                self.load(order)
            }

            fn store(&self, new: usize, order: Ordering) {
                self.store(new, order);
            }

            fn replace_if(&self, expected: usize, new: usize, order: Ordering) -> bool {
                self.compare_exchange(expected, new, order, Relaxed).is_ok()
            }
        }
    };
}

implement_word!(AtomicUsize);

const NOBODY: usize = 0;
const PARKED: usize = 1;

/// Who holds a cache: nobody, a [`Place`], or a thread, named by a number above 1.
pub struct Tenant<W = AtomicUsize>(pub W);

impl<W: Word> Tenant<W> {
    pub fn is(&self, thread: usize) -> bool {
        self.0.load(Relaxed) == thread
    }

    /// Takes a cache that nobody holds.
    pub fn claim(&self, thread: usize) -> bool {
        self.is(NOBODY) && self.0.replace_if(NOBODY, thread, Acquire)
    }

    /// For the holder: names the thread that it now belongs to.
    pub fn settle(&self, thread: usize) {
        self.0.store(thread, Relaxed);
    }

    /// For the holder: leaves the cache at `address` in one of `places`. If all are taken, the
    /// caller still holds it.
    pub fn park(&self, address: usize, places: &[Place<W>]) -> bool {
        self.settle(PARKED);
        places.iter().any(|place| place.0.replace_if(NOBODY, address, Release))
    }

    /// For the holder: lets anyone claim it.
    pub fn vacate(&self) {
        self.0.store(NOBODY, Release);
    }
}

/// Holds the address of one parked cache, or zero.
pub struct Place<W = AtomicUsize>(pub W);

impl<W: Word> Place<W> {
    /// The caller holds the cache at the address that it gets.
    pub fn unpark(&self) -> Option<usize> {
        let address = self.0.load(Relaxed);
        (address != NOBODY && self.0.replace_if(address, NOBODY, Acquire)).then_some(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use loom::cell::UnsafeCell;
    use loom::sync::atomic::AtomicUsize;
    use std::sync::Arc;

    implement_word!(AtomicUsize);

    /// Loom fails any access to `uses` that is not ordered after the one before it.
    struct Cache {
        tenant: Tenant<AtomicUsize>,
        uses: UnsafeCell<usize>,
    }

    struct Shared {
        caches: [Cache; 2],
        places: [Place<AtomicUsize>; 1],
    }

    impl Shared {
        /// A thread's life, as `Lodging` leads it. A cache's address is its index plus one.
        fn visit(&self, thread: usize) {
            let claim = || self.caches.iter().position(|cache| cache.tenant.claim(thread));
            let unparked = self.places[0].unpark().map(|address| address - 1);
            let Some(index) = unparked.or_else(claim) else { return };
            let cache = &self.caches[index];
            cache.tenant.settle(thread);
            // SAFETY: loom checks that the access is exclusive.
            cache.uses.with_mut(|uses| unsafe { *uses += 1 });
            assert!(cache.tenant.is(thread));
            if !cache.tenant.park(index + 1, &self.places) {
                cache.tenant.vacate();
            }
        }
    }

    #[test]
    #[expect(
        clippy::arc_with_non_send_sync,
        reason = "loom runs its threads on one of the system's"
    )]
    fn a_cache_has_one_holder_and_is_never_lost() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(|| {
            let nobody = || AtomicUsize::new(NOBODY);
            let caches = [(); 2].map(|()| Cache { tenant: Tenant(nobody()), uses: 0.into() });
            let shared = Arc::new(Shared { caches, places: [Place(nobody())] });
            let threads = [2, 3, 4].map(|thread| {
                let shared = shared.clone();
                loom::thread::spawn(move || shared.visit(thread))
            });
            threads.into_iter().for_each(|thread| thread.join().unwrap());

            let parked = shared.places[0].unpark();
            for (index, cache) in shared.caches.iter().enumerate() {
                assert_ne!(parked == Some(index + 1), cache.tenant.claim(5));
            }
        });
    }
}
