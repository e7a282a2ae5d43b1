//! Learns a site's class by looking into a few of its blocks while they live.
//!
//! The vtable pointer is not written yet when `operator new` returns, names each base in turn while
//! the constructors run, and names a base again by the time of `operator delete`. So a specimen is
//! looked at during later allocations, and the most derived class that was ever seen wins.

use super::sites::{Site, Sites};
use crate::thread::ThreadNumber;
use crate::trailer::SiteNumber;
use core::ptr::NonNull;
use opnew_format::profile::{Origin, Sighting};
use opnew_sys::pages::PAGE;
use zerocopy::FromZeros;

const SPECIMENS_PER_SITE: u8 = 4;
const WATCHED: usize = 16;
/// A constructor that allocates more often than this is left to the look at exit.
const LOOKS: u32 = 1 << 12;
const WORD: u64 = size_of::<usize>() as u64;

/// One live block of a site.
#[derive(FromZeros)]
pub struct Specimen {
    /// 0 if there is none.
    address: usize,
    thread: ThreadNumber,
    wanted: u8,
    /// An array's first element follows its cookie.
    is_array: bool,
    /// Of the class in the site's entry.
    depth: u32,
}

impl Specimen {
    pub fn for_origin(origin: Origin) -> Self {
        let wanted =
            if matches!(origin, Origin::Malloc | Origin::Realloc) { 0 } else { SPECIMENS_PER_SITE };
        Self { wanted, is_array: origin == Origin::NewArray, ..Self::new_zeroed() }
    }

    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.wanted > 0
    }

    fn vtable_slot(&self) -> Option<*mut usize> {
        (self.address != 0).then(|| (self.address as *mut usize).wrapping_add(self.is_array.into()))
    }
}

impl Site {
    /// Must be called before any block of the site is freed.
    #[inline(always)]
    pub fn bury(&mut self, block: NonNull<u8>) {
        if self.specimen.address == block.addr().get() {
            self.specimen.address = 0;
        }
    }

    #[cold]
    fn look(&mut self, sighting: Sighting) {
        let (Some(slot), Some(entry)) = (self.specimen.vtable_slot(), self.entry.as_deref_mut())
        else {
            return;
        };
        // SAFETY: the specimen is live, since `bury` runs under the same lock, and holds the slot.
        let word = unsafe { slot.read_volatile() };
        if word == entry.vtable.address() && word != 0 {
            entry.sighting = entry.sighting.max(sighting);
        } else if let Some(depth) = opnew_record::inheritance_depth(word) {
            // Without type information all depths are 0, and the later stage of construction wins.
            let is_better = depth > self.specimen.depth
                || depth == self.specimen.depth && sighting >= entry.sighting;
            if is_better {
                (entry.vtable, entry.sighting) = (opnew_record::current().locate(word), sighting);
                self.specimen.depth = depth;
            }
        }
    }
}

/// For the last look, at exit.
pub fn settle(site: &mut Site) {
    site.look(Sighting::SETTLED);
}

/// The sites with the newest specimens. Zero bytes are none.
pub struct Watchlist {
    sites: [SiteNumber; WATCHED],
    adopted: usize,
    looks_left: u32,
}

impl Watchlist {
    #[cold]
    pub fn adopt(
        &mut self,
        site: &mut Site,
        number: SiteNumber,
        block: NonNull<u8>,
        size: u64,
        thread: ThreadNumber,
    ) {
        // A thread that is back at the same stack has finished what it began there.
        site.look(if site.specimen.thread == thread { Sighting::SETTLED } else { Sighting::EARLY });
        let specimen = &mut site.specimen;
        specimen.wanted -= 1;
        let is_large_enough = size >= WORD << u8::from(specimen.is_array);
        // The program may protect a whole page of its block, as at the end of a fiber's stack.
        let may_be_sealed = block.addr().get().is_multiple_of(PAGE) && size >= PAGE as u64;
        (specimen.address, specimen.thread) =
            (if is_large_enough && !may_be_sealed { block.addr().get() } else { 0 }, thread);
        if let Some(slot) = specimen.vtable_slot() {
            // SAFETY: the block is new and holds the slot. It may still show its last tenant's class.
            unsafe { slot.write(0) };
            self.adopted += 1;
            self.sites[self.adopted % WATCHED] = number;
            self.looks_left = LOOKS;
        }
    }

    /// Looks at one specimen: the newest first, and then the others in turn.
    #[inline(always)]
    pub fn look_around(&mut self, sites: &mut Sites) {
        if self.looks_left > 0 {
            let turn = self.adopted + self.looks_left as usize;
            self.looks_left -= 1;
            if let Some(site) = sites.get(self.sites[turn % WATCHED]) {
                site.look(Sighting::EARLY);
            }
        }
    }
}
