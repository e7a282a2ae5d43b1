//! The timeline: a bounded number of slots, which widen as the run goes on.

use super::{SizeHistogram, add_histogram};
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, KnownLayout};

/// The most slots in a timeline.
pub const MAX_SLOTS: usize = 512;
/// The number of [`Lane`]s in a slot.
pub const LANES: usize = 16;

/// What happened between two events.
#[repr(C)]
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, KnownLayout, Serialize, Deserialize,
)]
pub struct Slot {
    pub start_ns: u64,
    pub end_ns: u64,
    pub allocations: u64,
    pub bytes_allocated: u64,
    pub frees: u64,
    /// Live bytes at the end, less those at the start.
    pub growth: i64,
    /// The most live bytes within, less those at the start.
    pub rise: i64,
    /// The change in resident anonymous memory.
    pub resident_growth: i64,
    pub sizes: SizeHistogram,
    /// Site `n` counts in lane `n % LANES`, which tells cheaply whether two slots share their sites.
    pub lanes: [Lane; LANES],
}

impl Slot {
    /// Extends the slot over a later one.
    pub fn absorb(&mut self, later: &Self) {
        self.end_ns = self.end_ns.max(later.end_ns);
        self.allocations += later.allocations;
        self.bytes_allocated += later.bytes_allocated;
        self.frees += later.frees;
        self.rise = self.rise.max(self.growth + later.rise);
        self.growth += later.growth;
        self.resident_growth += later.resident_growth;
        add_histogram(&mut self.sizes, &later.sizes);
        for (lane, other) in self.lanes.iter_mut().zip(&later.lanes) {
            lane.allocations += other.allocations;
            lane.vote(other.leader, other.lead);
        }
    }
}

/// Merges the slots that start within the same `1 << shift` nanoseconds, and moves the rest up.
///
/// Returns how many are left. They must be in the order of their starts.
pub fn coarsen(slots: &mut [&mut Slot], shift: u32) -> usize {
    let mut kept = 0;
    for index in 0..slots.len() {
        let slot = *slots[index];
        if kept > 0 && slots[kept - 1].start_ns >> shift == slot.start_ns >> shift {
            slots[kept - 1].absorb(&slot);
        } else {
            *slots[kept] = slot;
            kept += 1;
        }
    }
    kept
}

/// The allocations of some sites, and the site that made most of them if any did (Boyer-Moore vote).
#[repr(C)]
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, KnownLayout, Serialize, Deserialize,
)]
pub struct Lane {
    pub allocations: u64,
    pub leader: u32,
    /// The leader made at least this many. At 0 there is no leader.
    pub lead: u32,
}

impl Lane {
    #[inline]
    pub fn vote(&mut self, site: u32, votes: u32) {
        if self.leader == site {
            self.lead = self.lead.saturating_add(votes);
        } else {
            self.leader = if votes > self.lead { site } else { self.leader };
            self.lead = self.lead.abs_diff(votes);
        }
    }
}
