//! The sites of a process, found by stack or by number.

use super::specimens::Specimen;
use crate::settings::OWN_FRAMES;
use crate::trailer::SiteNumber;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use opnew_format::StackId;
use opnew_format::profile::{
    Counts, Origin, SITE, SIZES, SiteEntry, SizesEntry, Totals, size_bucket,
};
use opnew_record::Column;
use zerocopy::FromZeros;

/// Recursion can make stacks without end. Past each number of sites, new stacks keep so many calls.
const CROWDING: [(u32, usize); 3] = [(150_000, 12), (200_000, 6), (300_000, 2)];

/// A forked child goes on counting, so that it knows its parent's blocks by their lower numbers.
static NUMBERED: AtomicU32 = AtomicU32::new(0);

/// Zero bytes are no sites.
pub struct Sites {
    first_number: u32,
    count: u32,
    sites: Column<Site>,
    /// A site's position plus one, for each stack.
    by_stack: Column<u32>,
}

#[derive(FromZeros)]
pub struct Site {
    pub entry: Option<&'static mut SiteEntry>,
    sizes: Option<&'static mut SizesEntry>,
    pub specimen: Specimen,
    /// Among the record's site entries.
    pub position: u32,
    is_freeing: bool,
}

impl Sites {
    #[inline(always)]
    pub fn get(&mut self, number: SiteNumber) -> Option<&mut Site> {
        let position = number.0.wrapping_sub(self.first_number);
        self.sites.get_mut(position).filter(|_| position < self.count)
    }

    #[inline(always)]
    pub fn of_stack(
        &mut self,
        stack: StackId,
        origin: Origin,
        totals: &mut Totals,
    ) -> Option<(SiteNumber, &mut Site)> {
        let position = match self.by_stack.get(stack.get()).and_then(|slot| slot.checked_sub(1)) {
            Some(position) => position,
            None => self.add(stack, origin, totals)?,
        };
        Some((SiteNumber(self.first_number.wrapping_add(position)), self.sites.get_mut(position)?))
    }

    #[cold]
    fn add(&mut self, stack: StackId, origin: Origin, totals: &mut Totals) -> Option<u32> {
        let position = self.count;
        if position == 0 {
            self.first_number = NUMBERED.load(Relaxed);
        }
        let (slot, site) =
            (self.by_stack.reserve_mut(stack.get())?, self.sites.reserve_mut(position)?);
        let recorder = opnew_record::current();
        recorder.publish(stack);
        site.entry = Some(recorder.append(SITE, &[], |entry: &mut SiteEntry| {
            (entry.stack, entry.origin, entry.smallest) = (stack, origin as u8, u64::MAX);
        })?);
        (site.position, site.specimen) = (position, Specimen::for_origin(origin));
        self.count += 1;
        *slot = self.count;
        NUMBERED.store(self.first_number.wrapping_add(self.count), Relaxed);
        if let Some((_, calls)) = CROWDING.iter().find(|(sites, _)| *sites == self.count) {
            opnew_record::cut_new_stacks(calls + OWN_FRAMES);
            totals.crowded = 1;
        }
        Some(position)
    }

    pub fn for_each(&mut self, visit: fn(&mut Site)) {
        for position in 0..self.count {
            self.sites.get_mut(position).map(visit);
        }
    }
}

impl Site {
    #[inline(always)]
    pub fn count_allocation(&mut self, size: u64, weight: u64, now: u64, peak_epoch: u64) {
        let Some(entry) = self.entry.as_deref_mut() else { return };
        note_peak(entry, peak_epoch);
        if size < entry.smallest || size > entry.largest {
            widen(entry, &mut self.sizes, self.position, size, now);
        }
        if let Some(sizes) = &mut self.sizes {
            sizes.sizes[size_bucket(size)] += weight;
        }
        entry.last_ns = now;
        entry.counts.bytes_allocated += size * weight;
        entry.counts.allocations += weight;
        self.is_freeing = false;
    }

    /// Returns the counts, for the caller to say more about the free.
    #[inline(always)]
    pub fn count_free(&mut self, size: u64, weight: u64, peak_epoch: u64) -> Option<&mut Counts> {
        let entry = self.entry.as_deref_mut()?;
        note_peak(entry, peak_epoch);
        let counts = &mut entry.counts;
        counts.frees += weight;
        counts.bytes_freed += size * weight;
        counts.bursts += u64::from(!core::mem::replace(&mut self.is_freeing, true));
        counts.drains += u64::from(counts.frees == counts.allocations);
        Some(counts)
    }
}

/// Must precede every change of a site's live bytes.
#[inline(always)]
fn note_peak(entry: &mut SiteEntry, peak_epoch: u64) {
    (entry.held_at_epoch, entry.peak_epoch) = (entry.bytes_at_peak(peak_epoch), peak_epoch);
}

/// Most sites have one size, so a histogram is added only when a second bucket is needed.
#[cold]
fn widen(
    entry: &mut SiteEntry,
    sizes: &mut Option<&'static mut SizesEntry>,
    position: u32,
    size: u64,
    now: u64,
) {
    if entry.counts.allocations == 0 {
        entry.first_ns = now;
    } else if sizes.is_none() && size_bucket(size) != size_bucket(entry.largest) {
        *sizes = opnew_record::current().append(SIZES, &[], |sizes: &mut SizesEntry| {
            sizes.site = position;
            sizes.sizes[size_bucket(entry.largest)] = entry.counts.allocations;
        });
    }
    (entry.smallest, entry.largest) = (entry.smallest.min(size), entry.largest.max(size));
}
