//! What the heap holds, and giving back all that it can.

use crate::store::Store;
use crate::{cache, lock, shelves};

/// `struct opnew_stats` of `opnew.h`. All figures are bytes, and a block counts its usable size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Usage {
    /// In the program's blocks, and in the pages of separate heaps.
    pub live: usize,
    /// In free blocks that threads have cached.
    pub cached: usize,
    /// In free blocks of slabs that also hold live ones.
    pub fragmented: usize,
    /// In free pages that are still resident.
    pub retained: usize,
    /// All of the above, and free pages that are not resident.
    pub mapped: usize,
    /// The part of `live` that is in blocks with a mapping of their own.
    pub own_mappings: usize,
}

/// Exact unless other threads are allocating meanwhile.
pub fn usage() -> Usage {
    lock::arm_for_fork();
    let spare = |contents: &crate::shelf::Contents| contents.span_bytes - contents.lent_bytes;
    let fragmented = shelves::opened().map(|shelf| spare(&shelf.lock())).sum();
    let (cached, totals) = (cache::cached_bytes(), Store::lock().totals());
    Usage {
        live: totals.live.saturating_sub(fragmented + cached),
        cached,
        fragmented,
        retained: totals.dirty,
        mapped: totals.live + totals.dirty + totals.clean,
        own_mappings: totals.own_mappings,
    }
}

/// Returns every free page to the kernel, and says how many bytes that was. Other threads' caches
/// follow when those threads next run a bin empty or full.
pub fn purge() -> usize {
    lock::arm_for_fork();
    cache::drain();
    let mut purged = 0;
    for shelf in shelves::opened() {
        for slab in shelf.lock().partial_slabs() {
            slab.free_pages(|pages| {
                if let resident @ 1.. = pages.resident_bytes().unwrap_or(pages.length) {
                    // SAFETY: the pages hold only free blocks, which the shelf's lock keeps free.
                    unsafe { Store::lock().discard(pages) };
                    purged += resident;
                }
            });
        }
    }
    purged + Store::lock().purge_all()
}
