//! The running figures of one process.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zerocopy::{FromBytes, KnownLayout};

/// Exact once the process has ended; after `SIGKILL` each thread's last few calls are missing.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Totals {
    pub allocations: AtomicU64,
    pub releases: AtomicU64,
    pub bytes_allocated: AtomicU64,
    pub bytes_released: AtomicU64,
    /// Of `allocations`, those that lay against a guard page.
    pub guarded_allocations: AtomicU64,
    /// Of `releases`, those whose pages were made to fault.
    pub guarded_releases: AtomicU64,
    gaps: AtomicU64,
}

/// Something that could not be checked in a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The program has its own `operator new` or `operator delete`, so what they hand out is
    /// checked only as the `malloc` blocks behind it.
    OwnOperators,
    /// The program has its own `malloc`, whose blocks are not seen at all.
    OwnMalloc,
    /// The kernel has no guard regions, and ran out of mappings for `mprotect`.
    GuardMappings,
    /// Guarding more live blocks would have taken over half of the machine's memory.
    GuardMemory,
    /// No leak scan: `/proc` could not be read, or there was no memory for the scan.
    LeakScanFailed,
    /// A thread did not stop for the leak scan, so its registers were not seen.
    ThreadNotStopped,
}

impl Totals {
    pub fn note(&self, gap: Gap) {
        self.gaps.fetch_or(1 << gap as u32, Relaxed);
    }

    pub fn has(&self, gap: Gap) -> bool {
        self.gaps.load(Relaxed) & (1 << gap as u32) != 0
    }
}
