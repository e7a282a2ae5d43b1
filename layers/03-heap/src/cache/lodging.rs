//! The memory of the thread caches, which passes from each thread to a later one.

use super::handover::{Place, Tenant};
use super::room::Room;
use super::{Source, Sweep};
use crate::shelves::Seat;
use crate::{lock, metadata};
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

#[repr(C)]
pub struct Lodging {
    pub room: Room,
    tenant: Tenant,
    next: AtomicPtr<Lodging>,
}

static ALL: AtomicPtr<Lodging> = AtomicPtr::new(ptr::null_mut());
/// The last threads to end leave their caches full, so that short-lived threads start warm.
static PARKING: [Place; 4] = [const { Place(AtomicUsize::new(0)) }; _];

fn follow(link: *mut Lodging) -> Option<&'static Lodging> {
    // SAFETY: lodgings are never unmapped.
    unsafe { link.as_ref() }
}

fn all() -> impl Iterator<Item = &'static Lodging> {
    core::iter::successors(follow(ALL.load(Acquire)), |lodging| follow(lodging.next.load(Acquire)))
}

fn unpark(place: &Place) -> Option<&'static Lodging> {
    follow(place.unpark()? as *mut Lodging)
}

pub fn cached_bytes() -> usize {
    all().map(|lodging| lodging.room.front.cached_bytes()).sum()
}

/// Sweeps the caches that ended threads left.
pub(super) fn sweep_parked(sweep: Sweep) {
    for lodging in PARKING.iter().filter_map(unpark) {
        // SAFETY: whoever unparks a lodging holds it.
        unsafe {
            lodging.room.with_cache(|cache| cache.sweep(sweep));
            lodging.park();
        }
    }
}

/// No two live threads have the same. A thread that has ended may have had it, but not one that
/// a `fork` left behind, which may have been caught mid-way.
#[inline]
pub fn this_thread() -> usize {
    opnew_sys::thread::pointer() ^ (lock::generation() as usize) << 47
}

impl Lodging {
    pub fn take() -> Option<&'static Self> {
        // A thread that first allocates in its last destructor never leaves.
        let tenant = this_thread();
        if let Some(abandoned) = all().find(|lodging| lodging.tenant.is(tenant)) {
            return Some(abandoned);
        }
        let lodging = PARKING
            .iter()
            .find_map(unpark)
            .or_else(|| all().find(|lodging| lodging.tenant.claim(tenant)))
            .or_else(|| Self::build(tenant))?;
        lodging.tenant.settle(tenant);
        // SAFETY: it is this thread's now.
        unsafe { lodging.room.with_cache(|cache| cache.move_to(Seat::claim())) };
        Some(lodging)
    }

    fn build(tenant: usize) -> Option<&'static Self> {
        let lodging = metadata::keep(Self {
            room: Room::bare(),
            tenant: Tenant(AtomicUsize::new(tenant)),
            next: AtomicPtr::default(),
        })?;
        // SAFETY: no other thread knows of it yet.
        unsafe { lodging.room.furnish(Source::Seat(Seat::GUEST)) };
        ALL.update(Release, Acquire, |first| {
            lodging.next.store(first, Relaxed);
            ptr::from_ref(lodging).cast_mut()
        });
        Some(lodging)
    }

    /// # Safety
    /// The caller holds the lodging, and gives it up.
    pub unsafe fn leave(&'static self) {
        // SAFETY: the caller's promise.
        unsafe {
            if let Source::Seat(seat) = self.room.with_cache(|cache| cache.source) {
                seat.leave();
            }
            self.park();
        }
    }

    /// # Safety
    /// As for [`Lodging::leave`].
    unsafe fn park(&'static self) {
        if !self.tenant.park(ptr::from_ref(self) as usize, &PARKING) {
            // SAFETY: the caller still holds it.
            unsafe { self.room.with_cache(|cache| cache.sweep(Sweep::Everything)) };
            self.tenant.vacate();
        }
    }
}
