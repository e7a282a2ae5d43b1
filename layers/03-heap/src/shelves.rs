//! Which thread uses which shelf.
//!
//! Each thread has a shelf to itself, up to four threads for each processor. Beyond that they
//! share, which bounds what hundreds of threads can leave half used.

use crate::block::Block;
use crate::class::Class;
use crate::lock::SHELF_WORDS;
use crate::shelf::{Shelf, Shortage};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

const PER_PROCESSOR: usize = 4;
const NEIGHBOURS: usize = 4;
/// Two threads' blocks of this size would too often share a cache line.
const LARGEST_PRIVATE: usize = 128;

static SHELVES: [Shelf; SHELF_WORDS] = [const { Shelf::new(false) }; _];
static USERS: [AtomicU32; SHELF_WORDS] = [const { AtomicU32::new(0) }; _];
/// How many shelves have ever had a user.
static OPENED: AtomicUsize = AtomicUsize::new(0);

/// A thread's claim on a shelf.
#[derive(Clone, Copy)]
pub struct Seat(usize);

impl Seat {
    /// For a thread that has no cache yet, or none any more. It needs no claiming.
    pub const GUEST: Self = Self(0);

    pub fn claim() -> Self {
        let least_used = |count: usize| (0..count).min_by_key(|&index| USERS[index].load(Relaxed));
        let mut index = least_used(SHELF_WORDS).unwrap_or(0);
        if index >= PER_PROCESSOR {
            let processors =
                rustix::thread::sched_getaffinity(None).map(|set| set.count() as usize);
            let limit = processors.map_or(SHELF_WORDS, |count| count * PER_PROCESSOR);
            index = least_used(limit.min(SHELF_WORDS)).unwrap_or(0);
        }
        USERS[index].fetch_add(1, Relaxed);
        OPENED.fetch_max(index + 1, Relaxed);
        Self(index)
    }

    pub fn leave(self) {
        USERS[self.0].fetch_sub(1, Relaxed);
    }

    /// Where to take blocks of a class that the thread has little use for. Neighbours share slabs
    /// of those, or each would keep a nearly empty slab of every class.
    pub fn for_light_use(self, class: Class) -> Self {
        let is_shared = class.size() > LARGEST_PRIVATE && !SHELVES[self.0].is_stocked(class);
        if is_shared { Self(self.0 / NEIGHBOURS * NEIGHBOURS) } else { self }
    }

    /// As [`Shelf::take`], but uses up what ended threads left before it adds a slab.
    pub fn take(self, class: Class, slots: &mut [Block]) -> usize {
        let own = &SHELVES[self.0];
        if !own.is_stocked(class) {
            let mut left = opened().zip(&USERS).filter(|(_, users)| users.load(Relaxed) == 0);
            if let Some((shelf, _)) = left.find(|(shelf, _)| shelf.is_stocked(class))
                && let taken @ 1.. = shelf.take(class, slots, Shortage::Accept)
            {
                return taken;
            }
        }
        own.take(class, slots, Shortage::AddSlabs)
    }
}

/// Every shelf that may hold slabs.
pub fn opened() -> impl Iterator<Item = &'static Shelf> {
    SHELVES[..OPENED.load(Relaxed).max(1)].iter()
}
