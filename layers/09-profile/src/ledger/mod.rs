//! The accounts of one process, written straight into its record.
//!
//! One lock orders all events, which is what makes the peak and its holders exact. The costly part
//! of an allocation, its stack, is taken before the lock.

mod lock;
mod order;
mod sites;
mod specimens;
mod throws;
mod timeline;

use crate::clock::Clock;
use crate::thread::{Entered, ThreadNumber};
use crate::trailer::{Birth, Block, SiteNumber, Trailer};
use crate::{sampler, tracked};
use core::ptr::NonNull;
use lock::{BackoffLock, Guard};
use opnew_format::StackId;
use opnew_format::profile::{Origin, TOTALS, Totals, lifetime_bucket};
use opnew_record::{PerProcess, mix};

// SAFETY: zero bytes are a free lock and an empty ledger: each of its parts says so.
static LEDGER: PerProcess<BackoffLock<Ledger>> = unsafe { PerProcess::new() };

#[inline(always)]
pub fn lock(_: &mut Entered) -> Guard<'_, Ledger> {
    // SAFETY: a thread has one `Entered` at most, which the guard borrows. The ledger starts no thread.
    unsafe { LEDGER.get().lock() }
}

pub struct Allocation {
    pub block: Block,
    pub size: u64,
    pub origin: Origin,
    pub stack: StackId,
    pub thread: ThreadNumber,
}

#[repr(C)]
pub struct Ledger {
    totals: Option<&'static mut Totals>,
    clock: Clock,
    sites: sites::Sites,
    timeline: timeline::Timeline,
    watchlist: specimens::Watchlist,
    pub throws: throws::Throws,
    orders: order::Orders,
    latest: [Latest; 1 << u16::BITS],
}

/// A thread's last allocation, until its next free.
#[derive(Clone, Copy)]
struct Latest {
    address: usize,
    size: u64,
    weight: u64,
    sampler_position: usize,
    site: SiteNumber,
    has_freed_since: bool,
}

#[inline(always)]
fn weight(address: NonNull<u8>, size: u64, birth: Birth) -> u64 {
    sampler::weight(size, || mix(mix(0, birth.bits()), address.addr().get() as u64))
}

impl Ledger {
    #[inline(always)]
    pub fn allocate(&mut self, allocation: Allocation) {
        if self.try_allocate(allocation).is_none() {
            opnew_record::current().mark_incomplete();
        }
    }

    #[inline(always)]
    fn try_allocate(
        &mut self,
        Allocation { block, size, origin, stack, thread }: Allocation,
    ) -> Option<()> {
        let totals = open(&mut self.totals)?;
        let now = self.clock.now();
        self.watchlist.look_around(&mut self.sites);
        let (number, site) = self.sites.of_stack(stack, origin, totals)?;
        tracked::insert(block.start)?;
        let birth = Birth::at(now);
        let weight = weight(block.start, size, birth);
        let position = self.orders.of(number, thread).push();
        block.write(Trailer { site: number, thread, size, birth, position });

        site.count_allocation(size, weight, now, totals.peak_epoch);
        if site.specimen.is_wanted() {
            self.watchlist.adopt(site, number, block.start, size, thread);
        }
        totals.live_bytes += size * weight;
        if totals.live_bytes > totals.peak_bytes {
            (totals.peak_bytes, totals.peak_ns) = (totals.live_bytes, now);
            totals.peak_epoch += 1;
        }
        self.timeline.count_allocation(now, size, weight, site.position, totals);
        let (address, sampler_position) = (block.start.addr().get(), sampler::position());
        self.latest[usize::from(thread.0)] = Latest {
            address,
            size,
            weight,
            sampler_position,
            site: number,
            has_freed_since: false,
        };
        Some(())
    }

    /// Stops following a block whose memory is about to go.
    pub fn forget(&mut self, start: NonNull<u8>, trailer: Trailer) {
        tracked::remove(start);
        if let Some(site) = self.sites.get(trailer.site) {
            site.bury(start);
        }
    }

    /// Counts a free, or a `realloc` to the size `resized_to`. Blocks from before a fork do not count.
    #[inline(always)]
    pub fn release(
        &mut self,
        start: NonNull<u8>,
        trailer: Trailer,
        thread: ThreadNumber,
        resized_to: Option<u64>,
    ) {
        let (Some(totals), Some(site)) = (self.totals.as_deref_mut(), self.sites.get(trailer.site))
        else {
            return;
        };
        site.bury(start);
        let now = self.clock.now();
        let (size, weight) = (trailer.size, weight(start, trailer.size, trailer.birth));
        let Some(counts) = site.count_free(size, weight, totals.peak_epoch) else { return };
        counts.lifetimes[lifetime_bucket(trailer.birth.age_ns(now))] += weight;
        counts.freed_by_other_thread += if thread == trailer.thread { 0 } else { weight };

        let latest = &mut self.latest[usize::from(thread.0)];
        let is_adjacent = latest.sampler_position == sampler::position();
        let is_temporary =
            resized_to.is_none() && is_adjacent && latest.address == start.addr().get();
        // A vector allocates its larger block, moves its elements, and frees the smaller one.
        let outgrown = match resized_to {
            Some(new_size) if new_size > size => weight,
            None if is_adjacent
                && !latest.has_freed_since
                && latest.site == trailer.site
                && latest.size > size =>
            {
                weight * latest.weight
            }
            _ => 0,
        };
        latest.has_freed_since = true;
        counts.temporary += if is_temporary { weight } else { 0 };
        counts.outgrown += outgrown;
        counts.bytes_outgrown += outgrown * size;
        self.orders.of(trailer.site, trailer.thread).remove(trailer.position, counts);

        totals.live_bytes = totals.live_bytes.saturating_sub(size * weight);
        self.timeline.count_free(now, size, weight, totals);
    }

    pub fn take_stock(&mut self, is_exiting: bool) {
        if let Some(totals) = open(&mut self.totals) {
            totals.has_own_malloc = opnew_abi::replacements().malloc.into();
            self.timeline.take_stock(self.clock.now(), totals);
        }
        if is_exiting {
            self.sites.for_each(specimens::settle);
        }
    }
}

#[inline(always)]
fn open<'a>(totals: &'a mut Option<&'static mut Totals>) -> Option<&'a mut Totals> {
    if totals.is_none() {
        *totals = opnew_record::current().append(TOTALS, &[], |_| ());
    }
    totals.as_deref_mut()
}
