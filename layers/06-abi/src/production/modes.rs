//! `--stats`, `--limit` and `--zero-on-free`. A block counts its usable size.

use crate::{Backend, Form, Plain, Request};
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

const NO_LIMIT: usize = usize::MAX;

#[repr(align(64))]
pub struct Counts {
    pub allocations: AtomicUsize,
    pub frees: AtomicUsize,
    pub failures: AtomicUsize,
    pub live_bytes: AtomicUsize,
    pub peak_bytes: AtomicUsize,
    /// Against the limit: the live bytes, and requests that may yet fail.
    charged_bytes: AtomicUsize,
}

impl Counts {
    #[inline]
    fn within(
        &self,
        limit: usize,
        old: usize,
        size: usize,
        obtain: impl FnOnce() -> Option<NonNull<u8>>,
    ) -> Option<NonNull<u8>> {
        let growth = size.saturating_sub(old);
        let charge =
            |bytes: usize| bytes.checked_add(growth).filter(|&sum| growth == 0 || sum <= limit);
        // Charged first, so that two threads cannot both take the last of the limit.
        self.charged_bytes.try_update(Relaxed, Relaxed, charge).ok()?;
        let block = obtain();
        let held = block.map_or(old, |block| usable_size(block, size));
        self.charged_bytes.fetch_add(held.wrapping_sub(old + growth), Relaxed);
        block
    }

    /// A block of `old` bytes was traded for one of `new` bytes, or the request failed.
    #[inline]
    fn note(&self, old: usize, new: Option<usize>) {
        let Some(growth) = new.map(|new| new.wrapping_sub(old)) else {
            self.failures.fetch_add(1, Relaxed);
            return;
        };
        let live = self.live_bytes.fetch_add(growth, Relaxed).wrapping_add(growth);
        if live > self.peak_bytes.load(Relaxed) {
            self.peak_bytes.fetch_max(live, Relaxed);
        }
        self.allocations.fetch_add(1, Relaxed);
        if old > 0 {
            self.frees.fetch_add(1, Relaxed);
        }
    }
}

#[inline]
fn usable_size(block: NonNull<u8>, size: usize) -> usize {
    Owned::find(block).map_or(size, Owned::usable_size)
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
                charged_bytes: AtomicUsize::new(0),
            },
        }
    }

    /// Whether any mode is on.
    pub fn configure(&self, options: &Options) -> bool {
        self.counting.store(options.stats, Relaxed);
        self.wiping.store(options.zero_on_free, Relaxed);
        self.limit.store(options.limit.map_or(NO_LIMIT, |limit| limit as usize), Relaxed);
        options.stats || options.limit.is_some() || options.zero_on_free
    }

    #[inline(always)]
    pub fn allocate(&self, request: Request) -> Option<NonNull<u8>> {
        self.counted(0, request.size, || Plain::allocate(request))
    }

    /// Runs `obtain`, which trades a block of `old` bytes for one of `size`, if the limit allows.
    #[inline]
    fn counted(
        &self,
        old: usize,
        size: usize,
        obtain: impl FnOnce() -> Option<NonNull<u8>>,
    ) -> Option<NonNull<u8>> {
        let (counts, limit) = (&self.counts, self.limit.load(Relaxed));
        let block =
            if limit == NO_LIMIT { obtain() } else { counts.within(limit, old, size, obtain) };
        if self.counting.load(Relaxed) {
            counts.note(old, block.map(|block| usable_size(block, size)));
        }
        block
    }

    /// # Safety
    /// The caller owns the block, and does not use it again.
    #[inline(always)]
    pub unsafe fn release(&self, block: Owned) {
        // A block from before the options were read was never counted.
        let less = |bytes: usize| bytes.saturating_sub(block.usable_size());
        if self.limit.load(Relaxed) != NO_LIMIT {
            self.counts.charged_bytes.update(Relaxed, Relaxed, less);
        }
        if self.counting.load(Relaxed) {
            self.counts.live_bytes.update(Relaxed, Relaxed, less);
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
            let allocate = |size| Plain::allocate(Request::new(size, Form::Malloc));
            let new = allocate(roomy).or_else(|| allocate(size))?;
            new.copy_from_nonoverlapping(pointer, usable.min(size));
            block.wipe();
            block.release();
            Some(new)
        })
    }
}
