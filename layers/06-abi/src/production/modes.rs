//! `--stats`, `--limit` and `--zero-on-free`. A block counts its usable size.

use super::from_heap;
use crate::{Form, Request};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use opnew_heap::Owned;
use opnew_options::Options;

pub struct Modes {
    counting: AtomicBool,
    wiping: AtomicBool,
    limit: AtomicUsize,
    pub counts: Counts,
}

#[repr(align(64))]
pub struct Counts {
    pub allocations: AtomicUsize,
    pub frees: AtomicUsize,
    pub failures: AtomicUsize,
    pub live_bytes: AtomicUsize,
    pub peak_bytes: AtomicUsize,
}

impl Modes {
    pub const fn new() -> Self {
        Self {
            counting: AtomicBool::new(false),
            wiping: AtomicBool::new(false),
            limit: AtomicUsize::new(0),
            counts: Counts {
                allocations: AtomicUsize::new(0),
                frees: AtomicUsize::new(0),
                failures: AtomicUsize::new(0),
                live_bytes: AtomicUsize::new(0),
                peak_bytes: AtomicUsize::new(0),
            },
        }
    }

    /// Whether any mode is on.
    pub fn configure(&self, options: &Options) -> bool {
        let counting = options.stats || options.limit.is_some();
        self.counting.store(counting, Relaxed);
        self.wiping.store(options.zero_on_free, Relaxed);
        self.limit.store(options.limit.map_or(usize::MAX, |limit| limit as usize), Relaxed);
        counting || options.zero_on_free
    }

    #[inline(always)]
    pub fn allocate(&self, request: Request) -> Option<NonNull<u8>> {
        self.counted(0, request.size, || from_heap(request))
    }

    /// Runs `obtain`, which trades a block of `old` bytes for one of `size`, if the limit allows.
    #[inline]
    fn counted(
        &self,
        old: usize,
        size: usize,
        obtain: impl FnOnce() -> Option<NonNull<u8>>,
    ) -> Option<NonNull<u8>> {
        if !self.counting.load(Relaxed) {
            return obtain();
        }
        let (counts, growth, limit) =
            (&self.counts, size.saturating_sub(old), self.limit.load(Relaxed));
        let within =
            |live: usize| live.checked_add(growth).filter(|&live| growth == 0 || live <= limit);
        // Reserved first, so that two threads cannot both take the last of the limit.
        let reserved = counts.live_bytes.try_update(Relaxed, Relaxed, within).ok();
        let Some(block) = reserved.and_then(|_| obtain()) else {
            counts.live_bytes.fetch_sub(reserved.map_or(0, |_| growth), Relaxed);
            counts.failures.fetch_add(1, Relaxed);
            return None;
        };
        let rounding =
            Owned::find(block).map_or(size, Owned::usable_size).wrapping_sub(old + growth);
        let live = counts.live_bytes.fetch_add(rounding, Relaxed).wrapping_add(rounding);
        if live > counts.peak_bytes.load(Relaxed) {
            counts.peak_bytes.fetch_max(live, Relaxed);
        }
        counts.allocations.fetch_add(1, Relaxed);
        if old > 0 {
            counts.frees.fetch_add(1, Relaxed);
        }
        Some(block)
    }

    /// # Safety
    /// The caller owns the block, and does not use it again.
    #[inline(always)]
    pub unsafe fn release(&self, block: Owned) {
        if self.counting.load(Relaxed) {
            // A block from before the options were read was never counted.
            self.counts
                .live_bytes
                .update(Relaxed, Relaxed, |live| live.saturating_sub(block.usable_size()));
            self.counts.frees.fetch_add(1, Relaxed);
        }
        // SAFETY: the caller's promise.
        unsafe {
            if self.wiping.load(Relaxed) {
                block.wipe();
            }
            block.release();
        }
    }

    /// # Safety
    /// The caller owns the block at `pointer`, and on success uses only the result.
    pub unsafe fn resize(
        &self,
        pointer: NonNull<u8>,
        block: Owned,
        size: usize,
    ) -> Option<NonNull<u8>> {
        let usable = block.usable_size();
        // SAFETY: the caller's promise; the copy and the wipe stay inside both blocks.
        self.counted(usable, size, || unsafe {
            if !self.wiping.load(Relaxed) {
                return block.resize(size);
            }
            if (usable / 2..=usable).contains(&size) {
                pointer.add(size).write_bytes(0, usable - size);
                return Some(pointer);
            }
            // The heap's own `resize` would leave the old bytes behind.
            let roomy = if size > usable { size.max(usable + usable / 2) } else { size };
            let allocate = |size| from_heap(Request::new(size, Form::Malloc));
            let new = allocate(roomy).or_else(|| allocate(size))?;
            new.copy_from_nonoverlapping(pointer, usable.min(size));
            block.wipe();
            block.release();
            Some(new)
        })
    }
}
