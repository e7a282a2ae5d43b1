//! One thread's share of the totals. Counting in the record itself would make threads contend.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::totals;

/// Zero bytes are valid.
pub struct Counts {
    pub allocations: Counter,
    pub bytes_allocated: Counter,
    pub releases: Counter,
    pub bytes_released: Counter,
    pub guarded_allocations: Counter,
    pub guarded_releases: Counter,
}

/// One thread adds to it, and any may publish it.
pub struct Counter {
    count: AtomicU64,
    published: AtomicU64,
}

impl Counter {
    #[inline(always)]
    pub fn add(&self, amount: usize) -> u64 {
        let sum = self.count.load(Relaxed) + amount as u64;
        self.count.store(sum, Relaxed);
        sum
    }
}

impl Counts {
    fn with_totals(&self) -> [(&Counter, &'static AtomicU64); 6] {
        let totals = totals();
        [
            (&self.allocations, &totals.allocations),
            (&self.bytes_allocated, &totals.bytes_allocated),
            (&self.releases, &totals.releases),
            (&self.bytes_released, &totals.bytes_released),
            (&self.guarded_allocations, &totals.guarded_allocations),
            (&self.guarded_releases, &totals.guarded_releases),
        ]
    }

    pub fn publish(&self) {
        for (counter, total) in self.with_totals() {
            let count = counter.count.load(Relaxed);
            total.fetch_add(
                count.saturating_sub(counter.published.fetch_max(count, Relaxed)),
                Relaxed,
            );
        }
    }

    /// A forked child counts only what it does itself.
    pub fn reset(&self) {
        for (counter, _) in self.with_totals() {
            counter.count.store(0, Relaxed);
            counter.published.store(0, Relaxed);
        }
    }
}

/// As last published. A forked child leaves out what it has inherited.
pub fn live_bytes() -> usize {
    let totals = totals();
    totals.bytes_allocated.load(Relaxed).saturating_sub(totals.bytes_released.load(Relaxed))
        as usize
}
