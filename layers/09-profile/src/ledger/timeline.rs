//! Fills the slots of the timeline. Time without events takes none.

use crate::resident;
use crate::trailer::TRAILER_SIZE;
use arrayvec::ArrayVec;
use opnew_format::profile::{LANES, MAX_SLOTS, SLOT, Slot, Totals, coarsen, size_bucket};

/// Slots start at 16 µs.
const FIRST_SHIFT: u32 = 14;
const RESIDENT_EVERY_NS: u64 = 1_000_000;

/// Zero bytes are an empty timeline.
pub struct Timeline {
    /// The first [`Totals::slots`] are in use.
    slots: ArrayVec<&'static mut Slot, MAX_SLOTS>,
    doublings: u32,
    /// When the last slot in use ends.
    due_ns: u64,
    /// The live blocks that have one.
    trailers: u64,
    /// Without what the profiler itself needs.
    resident_bytes: u64,
    resident_due_ns: u64,
    /// What a forked child had at its first look, which is its parent's.
    inherited_bytes: u64,
}

impl Timeline {
    #[inline(always)]
    pub fn count_allocation(
        &mut self,
        now: u64,
        size: u64,
        weight: u64,
        site: u32,
        totals: &mut Totals,
    ) {
        let Some(slot) = self.slot(now, totals) else { return };
        slot.allocations += weight;
        slot.bytes_allocated += size * weight;
        slot.growth += (size * weight) as i64;
        slot.rise = slot.rise.max(slot.growth);
        slot.sizes[size_bucket(size)] += weight;
        let lane = &mut slot.lanes[site as usize % LANES];
        lane.allocations += weight;
        lane.vote(site, weight as u32);
        self.trailers += 1;
    }

    #[inline(always)]
    pub fn count_free(&mut self, now: u64, size: u64, weight: u64, totals: &mut Totals) {
        if let Some(slot) = self.slot(now, totals) {
            slot.frees += weight;
            slot.growth -= (size * weight) as i64;
        }
        self.trailers = self.trailers.saturating_sub(1);
    }

    pub fn take_stock(&mut self, now: u64, totals: &mut Totals) {
        self.slot(now, totals);
        self.note_resident(now, totals);
    }

    #[inline(always)]
    fn slot(&mut self, now: u64, totals: &mut Totals) -> Option<&mut Slot> {
        if now >= self.due_ns {
            self.advance(now, totals);
        }
        let slot = self.slots.get_mut((totals.slots as usize).wrapping_sub(1))?;
        slot.end_ns = now;
        Some(slot)
    }

    #[cold]
    fn advance(&mut self, now: u64, totals: &mut Totals) {
        let mut used = totals.slots as usize;
        while used == MAX_SLOTS {
            self.doublings += 1;
            used = coarsen(&mut self.slots, FIRST_SHIFT + self.doublings);
        }
        if used == self.slots.len() {
            // With no room in the record, the last slot goes on.
            self.slots.extend(opnew_record::current().append(SLOT, &[], |_| ()));
        }
        if let Some(slot) = self.slots.get_mut(used) {
            **slot = Slot { start_ns: now, end_ns: now, ..Slot::default() };
            used += 1;
        }
        totals.slots = used as u64;
        let shift = FIRST_SHIFT + self.doublings;
        self.due_ns = ((now >> shift) + 1) << shift;
        if now >= self.resident_due_ns {
            self.note_resident(now, totals);
        }
    }

    fn note_resident(&mut self, now: u64, totals: &mut Totals) {
        let is_first = core::mem::replace(&mut self.resident_due_ns, now + RESIDENT_EVERY_NS) == 0;
        if is_first {
            resident::open();
        }
        if let Some((slot, bytes)) =
            self.slots.get_mut((totals.slots as usize).wrapping_sub(1)).zip(resident::bytes())
        {
            let bytes = bytes.saturating_sub(
                opnew_record::footprint() as u64 + self.trailers * TRAILER_SIZE as u64,
            );
            if is_first && opnew_record::current().generation() > 1 {
                self.inherited_bytes = bytes;
            }
            let bytes = bytes.saturating_sub(self.inherited_bytes);
            slot.resident_growth += bytes as i64 - self.resident_bytes as i64;
            self.resident_bytes = bytes;
            totals.peak_resident_bytes = totals.peak_resident_bytes.max(bytes);
        }
    }
}
