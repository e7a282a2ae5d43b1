//! The heap over time.

use opnew_format::profile::Slot;

/// A slot with its levels worked out.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub start_ns: u64,
    pub end_ns: u64,
    pub allocations: u64,
    pub highest_bytes: u64,
    /// From the slot's end until the next one starts.
    pub live_bytes: u64,
    pub resident_bytes: u64,
}

pub(super) fn points(slots: &[Slot]) -> Vec<Point> {
    let (mut live, mut resident) = (0, 0);
    let point = |slot: &Slot| {
        let highest = live + slot.rise;
        // The last slot of a process takes its memory away again.
        let resident_within = resident + slot.resident_growth.max(0);
        live += slot.growth;
        resident += slot.resident_growth;
        let [highest_bytes, live_bytes, resident_bytes] =
            [highest, live, resident_within].map(|level| level.max(0) as u64);
        Point {
            start_ns: slot.start_ns,
            end_ns: slot.end_ns,
            allocations: slot.allocations,
            highest_bytes,
            live_bytes,
            resident_bytes,
        }
    };
    slots.iter().map(point).collect()
}
