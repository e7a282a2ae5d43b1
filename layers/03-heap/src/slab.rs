//! A span cut into blocks of one class, with a bit for each free block.
//!
//! Nothing is kept inside free blocks. So blocks come out in address order however they were
//! freed, no cold block is touched, and a write after free cannot damage the heap.

use crate::block::{Block, stop_at_bad_release};
use crate::class::{MAX_SLAB_LENGTH, RECIPROCAL_SHIFT, Shape};
use crate::span::Span;
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::pages::{PAGE, Pages};

/// The bits of `offset * reciprocal` that are all zero only at the start of a block.
const INSIDE_A_BLOCK: u64 = (1 << RECIPROCAL_SHIFT) - MAX_SLAB_LENGTH as u64;

/// A view for the holder of the shelf's lock. `span.count()` is the number of set bits.
#[derive(Clone, Copy)]
pub struct Slab {
    pub span: &'static Span,
    pub shape: &'static Shape,
}

impl Slab {
    pub fn free_all(self) {
        for (index, word) in self.span.free.iter().enumerate() {
            let bits = self.shape.blocks().saturating_sub(64 * index).min(64) as u32;
            word.store(u64::MAX.unbounded_shr(64 - bits), Relaxed);
        }
        self.span.set_count(self.shape.blocks());
    }

    /// Fills `slots` from its end with the lowest free blocks, and returns how many there were.
    #[inline]
    pub fn take(self, slots: &mut [Block]) -> usize {
        let (size, taken) = (self.shape.size(), slots.len().min(self.span.count()));
        let (first, mut base) = (slots.len() - taken, self.span.start());
        let mut rest = &mut slots[first..];
        for word in &self.span.free {
            let mut bits = word.load(Relaxed);
            if bits == u64::MAX && rest.len() >= 64 {
                let run;
                (rest, run) = rest.split_at_mut(rest.len() - 64);
                let mut address = base + 64 * size;
                for slot in run {
                    address -= size;
                    *slot = Block(address);
                }
                bits = 0;
            }
            while bits != 0
                && let Some(slot) = rest.split_off_last_mut()
            {
                *slot = Block(base + bits.trailing_zeros() as usize * size);
                bits &= bits - 1;
            }
            word.store(bits, Relaxed);
            if rest.is_empty() {
                break;
            }
            base += 64 * size;
        }
        self.span.set_count(self.span.count() - taken);
        taken
    }

    /// Frees the leading `blocks` that lie in this slab, and returns how many did.
    #[inline]
    pub fn give(self, blocks: &[Block]) -> usize {
        let (start, size, reciprocal) =
            (self.span.start(), self.shape.size(), self.shape.reciprocal);
        let end = self.shape.blocks() * size;
        let mut rest = blocks;
        while let Some(offset) =
            rest.first().map(|block| block.0.wrapping_sub(start)).filter(|&offset| offset < end)
        {
            // Neighbours are often freed together, so one word's bits gather in a register.
            let index = ((offset as u64 * reciprocal) >> RECIPROCAL_SHIFT) as usize / 64;
            let (word, skipped) =
                (&self.span.free[index % self.span.free.len()], index * 64 * size);
            let (base, covered) = (start + skipped, (64 * size).min(end - skipped) as u64);
            let mut bits = word.load(Relaxed);
            while let Some((block, later)) = rest.split_first()
                && let offset = block.0.wrapping_sub(base) as u64
                && offset < covered
            {
                let product = offset * reciprocal;
                let bit = 1 << (product >> RECIPROCAL_SHIFT);
                if bits & bit != 0 || product & INSIDE_A_BLOCK != 0 {
                    stop_at_bad_release(block.0);
                }
                (bits, rest) = (bits | bit, later);
            }
            word.store(bits, Relaxed);
        }
        let given = blocks.len() - rest.len();
        if given == 0 {
            stop_at_bad_release(blocks[0].0);
        }
        self.span.set_count(self.span.count() + given);
        given
    }

    /// Calls `visit` for each run of whole pages that holds no live block.
    pub fn free_pages(self, mut visit: impl FnMut(Pages)) {
        let is_free =
            |index: usize| self.span.free[index / 64].load(Relaxed) >> (index % 64) & 1 == 1;
        let mut run_start = 0;
        for index in
            (0..self.shape.blocks()).filter(|&index| !is_free(index)).map(Some).chain([None])
        {
            let run_end = index.map_or(self.span.length(), |index| index * self.shape.size());
            let (from, to) = (usize::next_multiple_of(run_start, PAGE), run_end / PAGE * PAGE);
            if from < to {
                visit(Pages { start: self.span.start() + from, length: to - from });
            }
            run_start = run_end + self.shape.size();
        }
    }
}
