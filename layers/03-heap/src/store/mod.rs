//! The pages that slabs and large blocks are cut from, shared by all threads under one lock.

mod density;
mod free_lists;
mod free_space;
mod growth;
mod mapped;
mod placement;
mod purge;
mod retention;
#[cfg(test)]
mod validate;

pub use density::Fill;

use crate::class::Class;
use crate::lock::{self, Forget, ForkLock, Guard, STORE_WORD};
use crate::map::GRANULE;
use crate::span::{Span, State};
use core::sync::atomic::AtomicU32;
use density::Density;
use free_space::FreeSpace;
use opnew_sys::pages::Pages;
use retention::Retention;

/// From this length on, a block is a mapping of its own.
const MAPPED_LENGTH: usize = 256 << 20;

/// Goes up when thread caches should give back what they are not using.
pub static SWEEPS: AtomicU32 = AtomicU32::new(0);

static STORE: ForkLock<Store> = ForkLock::new(Store::new(FreeSpace::new(0)));

pub struct Store {
    space: FreeSpace,
    density: Density,
    retention: Retention,
    /// In slabs and blocks, of which `mapped_bytes` are mappings of their own.
    live_bytes: usize,
    mapped_bytes: usize,
    fresh_since_sweep: usize,
    homes: usize,
    has_huge_pages: bool,
}

impl Forget for Store {
    fn forget(&mut self) {
        self.space = self.space.successor();
        (self.density, self.retention) = (Density::NEW, Retention::NEW);
    }
}

/// How the store's mapped memory is used, in bytes.
pub struct Totals {
    pub live: usize,
    pub own_mappings: usize,
    pub dirty: usize,
    pub clean: usize,
}

impl Store {
    const fn new(space: FreeSpace) -> Self {
        Self {
            space,
            density: Density::NEW,
            retention: Retention::NEW,
            live_bytes: 0,
            mapped_bytes: 0,
            fresh_since_sweep: 0,
            homes: 0,
            has_huge_pages: false,
        }
    }

    pub fn lock() -> Guard<'static, Self> {
        lock::arm_for_fork();
        // SAFETY: the only place that takes this lock.
        unsafe { STORE.lock(STORE_WORD) }
    }

    /// Thread caches take the blocks of a `cacheable` slab without asking whose it is.
    pub fn take_slab(class: Class, fill: Fill, cacheable: bool) -> Option<&'static Span> {
        let mut store = Self::lock();
        let claim = store.place(class.shape().slab_length(), class.slab_align(), fill)?;
        let span = store.space.record(claim.pages, State::Slab);
        span.set_class(class);
        for granule in (span.start()..span.end()).step_by(GRANULE) {
            store.space.map.set_span(granule, span);
            store.space.map.set_class(granule, cacheable.then_some(class));
        }
        drop(store);
        if fill == Fill::Dense && !claim.is_huge && claim.fresh_from < span.end() {
            Pages::between(claim.fresh_from, span.end()).populate();
        }
        Some(span)
    }

    /// A span for one block, and how many of its leading bytes may be other than zero.
    pub fn take_block(size: usize, align: usize, fill: Fill) -> Option<(&'static Span, usize)> {
        let length = length_for(size)?;
        let mut store = Self::lock();
        let (span, used) = if length.max(align) >= MAPPED_LENGTH {
            // Two granules hold a whole one wherever the kernel moves them.
            (store.map_block(length.max(2 * GRANULE), align, fill)?, 0)
        } else {
            let claim = store.place(length, align.max(GRANULE), fill)?;
            let span = store.space.record(claim.pages, State::Large);
            store.space.map.set_span(span.start(), span);
            (span, claim.fresh_from - span.start())
        };
        span.set_shelf(None);
        Some((span, used))
    }

    /// Resizes a block without copying it. Only a mapping of its own may move.
    pub fn resize_block(span: &'static Span, size: usize) -> Option<()> {
        let (length, old) = (length_for(size)?, span.pages());
        let mut store = Self::lock();
        if span.state() == State::Mapped {
            return store.remap_block(span, length.max(2 * GRANULE));
        }
        store.space.reserve_records()?;
        let new = Pages { start: old.start, length };
        if length > old.length {
            (length < MAPPED_LENGTH).then_some(())?;
            let next = store.space.starting_at(old.end())?;
            let is_resident = next.state() == State::Dirty && next.end() >= new.end();
            // Copying to resident pages costs no more than page faults, and keeps the heap small.
            (is_resident || store.space.of(State::Dirty).fit(roomy(old.length, length)).is_none())
                .then_some(())?;
            store.map_room(old.end(), length - old.length)?;
            let next = store.space.starting_at(old.end())?;
            store.claim(next, Pages::between(old.end(), new.end()), Fill::Dense);
            span.set_pages(new);
        } else if length < old.length {
            span.set_pages(new);
            store.add_freed(Pages::between(new.end(), old.end()));
        }
        Some(())
    }

    /// Takes back a slab or a block.
    pub fn give(span: &'static Span) {
        span.unprotect();
        let mut store = Self::lock();
        match span.state() {
            State::Mapped => {
                store.live_bytes -= span.length();
                return store.unmap_block(span);
            }
            State::Slab => {
                for granule in (span.start()..span.end()).step_by(GRANULE) {
                    store.space.map.set_class(granule, None);
                }
            }
            State::Large => {}
            // Two threads released it at once.
            _ => crate::block::stop_at_bad_release(span.start()),
        }
        store.space.retire(span);
        store.add_freed(span.pages());
    }

    fn add_freed(&mut self, pages: Pages) {
        self.live_bytes -= pages.length;
        self.space.add(pages, State::Dirty);
        self.purge_after_free();
    }

    pub fn is_at_peak(&self) -> bool {
        self.live_bytes >= self.retention.highest_live()
    }

    pub fn totals(&self) -> Totals {
        Totals {
            live: self.live_bytes,
            own_mappings: self.mapped_bytes,
            dirty: self.levels().dirty,
            clean: self.space.of(State::Clean).bytes(),
        }
    }
}

fn length_for(size: usize) -> Option<usize> {
    (size <= isize::MAX as usize).then(|| size.max(1).next_multiple_of(GRANULE))
}

/// What a block that must move to grow gets, so that one that grows by small steps seldom moves.
pub fn roomy(old_length: usize, size: usize) -> usize {
    size.max(old_length + old_length / 2)
}
