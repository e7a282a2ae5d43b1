//! One thread's slots that are ready for use.

use super::store::STORE;
use super::{Class, Slot};

const BIN_SLOTS: usize = 63;
const BIN_BYTES: usize = 64 << 10;

/// All zero bytes are an empty cache.
pub struct Cache([Bin; Class::SHARED]);

struct Bin {
    count: usize,
    /// Zero until the bin is first used.
    capacity: usize,
    slots: [Option<Slot>; BIN_SLOTS],
}

impl Cache {
    #[inline(always)]
    pub fn take(&mut self, class: Class) -> Option<Slot> {
        let bin = &mut self.0[class.index()];
        if bin.count == 0 {
            bin.refill(class);
        }
        bin.count = bin.count.checked_sub(1)?;
        bin.slots[bin.count]
    }

    #[inline(always)]
    pub fn give(&mut self, slot: Slot) {
        let bin = &mut self.0[slot.class().index()];
        if bin.count >= bin.capacity {
            bin.spill(slot.class());
        }
        bin.slots[bin.count] = Some(slot);
        bin.count += 1;
    }
}

impl Bin {
    /// The number of slots that move to or from the store at once.
    fn batch(&mut self, class: Class) -> usize {
        self.capacity = (BIN_BYTES / class.room()).clamp(2, BIN_SLOTS);
        self.capacity / 2
    }

    #[cold]
    fn refill(&mut self, class: Class) {
        let batch = self.batch(class);
        let mut store = STORE.lock();
        for slot in core::iter::from_fn(|| store.take(class)).take(batch) {
            slot.prefetch();
            self.slots[self.count] = Some(slot);
            self.count += 1;
        }
        self.slots[..self.count].reverse();
    }

    #[cold]
    fn spill(&mut self, class: Class) {
        let kept = self.batch(class).min(self.count);
        let mut store = STORE.lock();
        self.slots[kept..self.count].iter().flatten().for_each(|&slot| store.give(slot));
        self.count = kept;
    }
}
