//! One thread's slots that are ready for use.

use core::mem::MaybeUninit;

use super::store::STORE;
use super::{Class, PackedSlot, Slot};

const BIN_SLOTS: usize = 512;
const BIN_BYTES: usize = 64 << 10;

/// All zero bytes are an empty cache.
pub struct Cache([Bin; Class::SHARED]);

#[repr(C)]
struct Bin {
    /// This many slots are initialised.
    count: usize,
    /// Zero until the bin is first used.
    capacity: usize,
    slots: [MaybeUninit<PackedSlot>; BIN_SLOTS],
}

impl Cache {
    #[inline(always)]
    pub fn take(&mut self, class: Class) -> Option<Slot> {
        let bin = &mut self.0[class.index()];
        if bin.count == 0 {
            bin.refill(class)?;
        }
        Some(bin.pop().unpack_as(class))
    }

    #[inline(always)]
    pub fn give(&mut self, slot: PackedSlot) {
        let class = slot.unpack().class();
        let bin = &mut self.0[class.index()];
        if bin.count >= bin.capacity {
            bin.spill(class);
        }
        bin.push(slot);
    }
}

impl Bin {
    #[inline(always)]
    fn push(&mut self, slot: PackedSlot) {
        self.slots[self.count % BIN_SLOTS].write(slot);
        self.count += 1;
    }

    /// The bin is not empty.
    #[inline(always)]
    fn pop(&mut self) -> PackedSlot {
        self.count -= 1;
        // SAFETY: it was below the count.
        unsafe { self.slots[self.count % BIN_SLOTS].assume_init() }
    }

    /// The number of slots that move to or from the store at once.
    fn batch(&mut self, class: Class) -> usize {
        self.capacity = (BIN_BYTES / class.room()).clamp(2, BIN_SLOTS);
        self.capacity / 2
    }

    #[cold]
    fn refill(&mut self, class: Class) -> Option<()> {
        let batch = self.batch(class);
        let mut fill = || {
            STORE.lock().take(class, batch, |slot| {
                slot.prefetch();
                self.push(slot.pack());
            })
        };
        if fill() == 0 && (!super::large::unmap_released() || fill() == 0) {
            return None;
        }
        self.slots[..self.count].reverse();
        Some(())
    }

    #[cold]
    fn spill(&mut self, class: Class) {
        let kept = self.batch(class);
        let mut store = STORE.lock();
        while self.count > kept {
            store.give(self.pop().unpack());
        }
    }
}
