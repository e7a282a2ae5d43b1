//! What is known about each return address, decoded once.

use crate::cfi::FrameInfo;
use crate::rule::Obstacle;
use crate::stamp::Stamp;
use crate::table::{Hint, Slot, Slots, Table};
use core::mem::MaybeUninit;
use core::ops::Range;
use opnew_sys::elf::Module;

/// What a user of the walker keeps for one return address.
pub trait Site: Copy + Sync + 'static {
    fn decode(pc: usize, module: &Module, info: &FrameInfo) -> Self;

    fn blocked(obstacle: Obstacle) -> Self;

    /// The bytes besides `.eh_frame` that `site` was decoded from. It may be torn: read only
    /// integers from it.
    fn sources(_site: &MaybeUninit<Self>, _pc: usize) -> Range<usize> {
        0..0
    }
}

pub struct SiteCache<T: Site>(Table<T>);

/// Neither permanent nor good for a whole module.
const UNCACHED: Stamp = Stamp::from_raw(2);

impl<T: Site> Default for SiteCache<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Site> SiteCache<T> {
    pub const fn new() -> Self {
        Self(Table::new())
    }

    /// Starts one walk. `trusted` is permanent, or was current when a frame that is still on this
    /// stack was looked up.
    #[inline(always)]
    pub fn lookup(&'static self, trusted: Stamp) -> Lookup<T> {
        Lookup { cache: self, slots: self.0.slots(), hint: Hint::none(), trusted }
    }

    /// Sets `site` from a slot that proves to be current, or else from the tables.
    #[cold]
    #[inline(never)]
    fn fetch(&'static self, pc: usize, site: &mut MaybeUninit<T>) -> Stamp {
        let old = self.0.slots().find(pc).map(|slot| (slot, slot.stamp()));
        if let Some((slot, stamp)) = old
            && (stamp == Stamp::PERMANENT || stamp.is_current(pc, || T::sources(&slot.peek(), pc)))
        {
            // SAFETY: the stamp is current.
            site.write(unsafe { *slot.value() });
            return stamp;
        }
        self.decode(pc, old, site).unwrap_or(UNCACHED)
    }

    #[inline(never)]
    fn decode(
        &'static self,
        pc: usize,
        old: Option<(&Slot<T>, Stamp)>,
        site: &mut MaybeUninit<T>,
    ) -> Option<Stamp> {
        site.write(T::blocked(if pc == 0 { Obstacle::EndOfStack } else { Obstacle::NoTables }));
        let module = Module::containing(pc.checked_sub(1)?)?;
        let info = FrameInfo::read(&module, pc);
        let decoded = *site.write(match &info {
            Ok(info) => T::decode(pc, &module, info),
            Err(obstacle) => T::blocked(*obstacle),
        });
        let stamp = if module.is_permanent() {
            Stamp::PERMANENT
        } else {
            Stamp::of_site(&module, info.ok().map(|info| info.fde), T::sources(site, pc))?
        };
        match old {
            Some((slot, stale)) if stale != stamp => slot.replace(pc, stale, stamp, decoded),
            Some(_) => {}
            None => self.0.insert(pc, stamp, decoded),
        }
        Some(stamp)
    }
}

/// The cache as one walk sees it.
pub struct Lookup<T: Site> {
    cache: &'static SiteCache<T>,
    slots: Slots<T>,
    /// That of the last site.
    hint: &'static Hint,
    trusted: Stamp,
}

impl<T: Site> Lookup<T> {
    /// The site at `pc`, which is on this thread's stack, and whether it is permanent. `spare`
    /// holds the site when the cache alone cannot answer.
    #[inline(always)]
    pub fn get<'a>(&mut self, pc: usize, spare: &'a mut MaybeUninit<T>) -> (&'a T, bool) {
        // SAFETY: the hint is dropped whenever the slots change.
        if let Some(slot) = unsafe { self.slots.find_near(self.hint, pc) } {
            let stamp = slot.stamp();
            if stamp == Stamp::PERMANENT || stamp == self.trusted {
                self.hint = &slot.next;
                // SAFETY: the stamp is permanent or current.
                return (unsafe { slot.value() }, stamp == Stamp::PERMANENT);
            }
        }
        core::hint::cold_path();
        let stamp = self.cache.fetch(pc, spare);
        *self = self.cache.lookup(if stamp.covers_module() { stamp } else { self.trusted });
        // SAFETY: `fetch` always writes the site.
        (unsafe { spare.assume_init_ref() }, stamp == Stamp::PERMANENT)
    }

    /// The stamp of the unloadable module that was last found to be current.
    #[inline(always)]
    pub fn trusted(&self) -> Stamp {
        self.trusted
    }
}
