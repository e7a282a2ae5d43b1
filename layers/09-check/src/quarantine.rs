//! Released slots that wait before they are used again, so that a stale pointer still finds the
//! block that it belonged to.

use alloc::collections::VecDeque;

use crate::heap::{Cache, Slot};

/// How many releases ahead a slot is fetched from memory.
const LOOKAHEAD: usize = 8;

#[derive(Default)]
pub struct Quarantine {
    slots: VecDeque<Slot>,
    bytes: usize,
}

impl Quarantine {
    /// Adds `slot`, and moves the oldest to `cache` until at most `limit` bytes are held.
    #[inline(always)]
    pub fn hold(&mut self, slot: Slot, limit: usize, cache: &mut Cache) {
        if self.slots.try_reserve(1).is_err() {
            return cache.give(slot);
        }
        self.slots.push_back(slot);
        self.bytes += slot.class().room();
        while self.bytes > limit
            && let Some(oldest) = self.slots.pop_front()
        {
            self.bytes -= oldest.class().room();
            cache.give(oldest);
            if let Some(soon) = self.slots.get(LOOKAHEAD) {
                soon.prefetch();
            }
        }
    }
}
