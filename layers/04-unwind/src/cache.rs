//! What is known about each return address, decoded once.

use crate::cfi::FrameInfo;
use crate::module::Module;
use crate::rule::Obstacle;
use crate::stamp::Stamp;
use crate::table::{Slot, Slots, Table};
use core::mem::MaybeUninit;
use core::ops::Range;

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

#[derive(Clone, Copy)]
#[repr(C)]
struct Entry<T> {
    site: T,
    /// Where the evidence behind the slot's stamp is, from the return address.
    evidence: i32,
}

#[derive(Default)]
pub struct SiteCache<T: Site>(Table<Entry<T>>);

impl<T: Site> SiteCache<T> {
    pub const fn new() -> Self {
        Self(Table::new())
    }

    /// Starts one walk. `trusted` is permanent, or was current when a frame that is still on this
    /// stack was looked up.
    #[inline(always)]
    pub fn lookup(&'static self, trusted: Stamp) -> Lookup<T> {
        Lookup { cache: self, slots: self.0.slots(), trusted }
    }

    /// Sets `site` from a slot that proves to be current, or else from the tables.
    #[cold]
    #[inline(never)]
    fn fetch(&'static self, pc: usize, site: &mut MaybeUninit<T>) -> Stamp {
        let slot = self.0.slots().find(pc);
        let old = slot.map(|slot| (slot, slot.stamp()));
        if let Some((slot, stamp)) = old
            && (stamp == Stamp::PERMANENT || Self::stamp_now(slot, pc, stamp) == Some(stamp))
        {
            // SAFETY: the stamp is current.
            site.write(unsafe { slot.value().site });
            return stamp;
        }
        self.decode(pc, old, site).unwrap_or(UNCACHED)
    }

    #[inline(always)]
    fn stamp_now(slot: &Slot<Entry<T>>, pc: usize, old: Stamp) -> Option<Stamp> {
        let entry = slot.peek();
        // SAFETY: any bytes make an integer or a `MaybeUninit`.
        let (site, evidence) =
            unsafe { (entry.as_ptr().cast::<MaybeUninit<T>>().read(), (*entry.as_ptr()).evidence) };
        let evidence = pc.wrapping_add(evidence as usize);
        if old.covers_module() {
            return Stamp::of_build_id(pc, evidence);
        }
        Stamp::of_tables(&Module::containing(pc - 1)?, evidence, T::sources(&site, pc))
    }

    #[inline(never)]
    fn decode(
        &'static self,
        pc: usize,
        old: Option<(&Slot<Entry<T>>, Stamp)>,
        site: &mut MaybeUninit<T>,
    ) -> Option<Stamp> {
        site.write(T::blocked(if pc == 0 { Obstacle::EndOfStack } else { Obstacle::NoTables }));
        let module = Module::containing(pc.checked_sub(1)?)?;
        let info = FrameInfo::read(&module, pc);
        let decoded = *site.write(match &info {
            Ok(info) => T::decode(pc, &module, info),
            Err(obstacle) => T::blocked(*obstacle),
        });
        let (stamp, evidence) = if module.is_permanent() {
            (Stamp::PERMANENT, pc)
        } else if let Some(build_id) = Stamp::usable_build_id(&module) {
            (Stamp::of_build_id(pc, build_id)?, build_id)
        } else {
            let fde = info.ok()?.fde;
            (Stamp::of_tables(&module, fde, T::sources(site, pc))?, fde)
        };
        let evidence = (evidence.wrapping_sub(pc) as isize).try_into().ok()?;
        let entry = Entry { site: decoded, evidence };
        match old {
            Some((slot, stale)) if stale != stamp => slot.replace(pc, stale, stamp, entry),
            Some(_) => {}
            None => self.0.insert(pc, stamp, entry),
        }
        Some(stamp)
    }
}

/// Neither permanent nor good for a whole module.
const UNCACHED: Stamp = Stamp::from_raw(2);

/// The cache as one walk sees it.
pub struct Lookup<T: Site> {
    cache: &'static SiteCache<T>,
    slots: Slots<Entry<T>>,
    trusted: Stamp,
}

impl<T: Site> Lookup<T> {
    /// The site at `pc`, if it takes no more than a probe, and whether it is permanent.
    #[inline(always)]
    pub fn probe(&self, pc: usize) -> Option<(&'static T, bool)> {
        let slot = self.slots.find(pc)?;
        let stamp = slot.stamp();
        let is_permanent = stamp == Stamp::PERMANENT;
        // SAFETY: the stamp is permanent or current.
        (is_permanent || stamp == self.trusted)
            .then(|| (unsafe { &slot.value().site }, is_permanent))
    }

    /// The site at `pc`, which is on this thread's stack, and whether it is permanent. `spare`
    /// holds the site unless it was found by [`Lookup::probe`].
    #[inline(always)]
    pub fn get<'a>(&mut self, pc: usize, spare: &'a mut MaybeUninit<T>) -> (&'a T, bool) {
        if let Some(found) = self.probe(pc) {
            return found;
        }
        let stamp = self.cache.fetch(pc, spare);
        if stamp.covers_module() {
            self.trusted = stamp;
        }
        self.slots = self.cache.0.slots();
        // SAFETY: `fetch` always writes the site.
        (unsafe { spare.assume_init_ref() }, stamp == Stamp::PERMANENT)
    }

    /// The stamp of the unloadable module that was last found to be current.
    #[inline(always)]
    pub fn trusted(&self) -> Stamp {
        self.trusted
    }
}
