//! Released slots that wait before they are used again, so that a stale pointer still finds the
//! block that it belonged to.

use alloc::vec::Vec;
use core::mem::MaybeUninit;

use opnew_format::StackId;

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
    byte_limit: usize,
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
            self.release_beyond(0, cache);
        }
    }

    /// Moves the oldest to `cache`, if more than `least` are held.
    #[inline(always)]
    pub fn release_beyond(&mut self, least: usize, cache: &mut Cache) {
        if self.entered - self.left <= least {
            return;
        }
        // SAFETY: a slot is held.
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

/// Two quarantines, so that the stacks which release millions of blocks push neither other
/// stacks' blocks out of quarantine nor the program's data out of the processor's cache.
pub struct Wards {
    long: Quarantine,
    short: Quarantine,
    /// Recent releases, by stack. Nothing is counted while the thread has released little.
    releases: [u8; STACK_SLOTS],
    is_counting: bool,
}

const STACK_SLOTS: usize = 4096;
const SHORT_SHARE: usize = 16;
const USUAL_LEAST_ROOM: usize = 64;

impl Wards {
    /// `None` if memory has run out.
    pub fn new(byte_limit: usize) -> Option<Self> {
        Some(Self {
            long: Quarantine::new(byte_limit, USUAL_LEAST_ROOM)?,
            short: Quarantine::new(byte_limit / SHORT_SHARE, USUAL_LEAST_ROOM)?,
            releases: [0; _],
            is_counting: false,
        })
    }

    pub fn set_byte_limit(&mut self, bytes: usize) {
        (self.long.byte_limit, self.short.byte_limit) = (bytes, bytes / SHORT_SHARE);
    }

    /// From now on, each stack's next 254 releases get the long wait, and the rest the short one.
    pub fn count_afresh(&mut self) {
        (self.releases, self.is_counting) = ([0; _], true);
    }

    /// Counts a release by `stack`, and tells whether it is to get the short wait.
    #[inline(always)]
    pub fn is_busy(&mut self, stack: StackId) -> bool {
        let releases = &mut self.releases[stack.get() as usize % STACK_SLOTS];
        *releases = releases.saturating_add(self.is_counting.into());
        *releases == u8::MAX
    }

    #[inline(always)]
    pub fn hold(&mut self, slot: Slot, is_brief: bool, cache: &mut Cache) {
        if is_brief { &mut self.short } else { &mut self.long }.hold(slot, cache);
    }
}
