//! Released slots that wait before they are used again, so that a stale pointer still finds the
//! block that it belonged to.

use alloc::vec::Vec;
use core::mem::MaybeUninit;

use crate::heap::{Cache, PackedSlot, Slot};

/// How many releases ahead a slot is fetched from memory.
const LOOKAHEAD: usize = 8;

/// A ring of fixed size. `VecDeque` takes twice the instructions, on every release.
pub struct Quarantine {
    /// Its length is a power of two. The places from `left` up to `entered` are initialised.
    ring: &'static mut [MaybeUninit<PackedSlot>],
    entered: usize,
    left: usize,
    bytes: usize,
    pub byte_limit: usize,
}

impl Quarantine {
    /// For slots that are seldom smaller than `least_room`. `None` if memory has run out.
    pub fn new(byte_limit: usize, least_room: usize) -> Option<Self> {
        let places = (byte_limit / least_room).clamp(1, 1 << 24).next_power_of_two();
        let mut ring = Vec::new();
        ring.try_reserve_exact(places).ok()?;
        // SAFETY: the places are reserved, and need no initialising.
        unsafe { ring.set_len(places) };
        Some(Self { ring: ring.leak(), entered: 0, left: 0, bytes: 0, byte_limit })
    }

    #[inline(always)]
    fn place(&mut self, count: usize) -> &mut MaybeUninit<PackedSlot> {
        // SAFETY: the ring is not empty, so the masked index is within it.
        unsafe { self.ring.get_unchecked_mut(count & (self.ring.len() - 1)) }
    }

    /// Adds `slot`, and moves the oldest to `cache` until the limits are kept.
    #[inline(always)]
    pub fn hold(&mut self, slot: Slot, cache: &mut Cache) {
        self.place(self.entered).write(slot.pack());
        self.entered += 1;
        self.bytes += slot.class().room();
        while self.bytes > self.byte_limit || self.entered - self.left == self.ring.len() {
            // SAFETY: both conditions mean that a slot is held.
            let oldest = unsafe { self.place(self.left).assume_init() };
            self.left += 1;
            self.bytes -= oldest.unpack().class().room();
            cache.give(oldest);
            if self.entered - self.left > LOOKAHEAD {
                // SAFETY: just found to be held.
                unsafe { self.place(self.left + LOOKAHEAD).assume_init() }.unpack().prefetch();
            }
        }
    }
}
