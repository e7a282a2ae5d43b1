//! A span cut into blocks of one class, with a bit for each free block.
//!
//! Nothing is kept inside free blocks. So blocks come out in address order however they were
//! freed, no cold block is touched, and a write after free cannot damage the heap.

use crate::block::{Block, stop_at_bad_release};
use crate::class::{MAX_SLAB_BLOCKS, MAX_SLAB_LENGTH, RECIPROCAL_SHIFT, Shape};
use crate::span::Span;
use core::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::pages::{PAGE, Pages};

/// The bits of `offset * reciprocal` that are all zero only at the start of a block.
const INSIDE_A_BLOCK: u64 = (1 << RECIPROCAL_SHIFT) - MAX_SLAB_LENGTH as u64;

/// From this many blocks of one slab on, it pays to free them all in one pass.
const LONG_RUN: usize = 96;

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
        let is_long_run = [LONG_RUN, LONG_RUN / 2, 2, 1]
            .iter()
            .all(|&index| blocks.get(index).and_then(self.locator()).is_some());
        let given =
            if is_long_run { self.give_long_run(blocks) } else { self.give_short_run(blocks) };
        let given =
            given.filter(|&given| given > 0).unwrap_or_else(|| stop_at_bad_release(blocks[0].0));
        self.span.set_count(self.span.count() + given);
        given
    }

    /// For a block of this slab: its index, above bits that tell whether this is its start.
    #[inline(always)]
    fn locator(self) -> impl Fn(&Block) -> Option<u64> {
        let (start, shape) = (self.span.start(), *self.shape);
        move |block| {
            let offset = block.0.wrapping_sub(start);
            (offset < shape.blocks() * shape.size()).then(|| offset as u64 * shape.reciprocal)
        }
    }

    #[inline(always)]
    fn give_short_run(self, blocks: &[Block]) -> Option<usize> {
        let mut given = 0;
        for (block, place) in blocks.iter().zip(blocks.iter().map_while(self.locator())) {
            let index = (place >> RECIPROCAL_SHIFT) as usize % MAX_SLAB_BLOCKS;
            let (word, bit) = (&self.span.free[index / 64], 1 << (index % 64));
            if word.load(Relaxed) & bit | place & INSIDE_A_BLOCK != 0 {
                stop_at_bad_release(block.0);
            }
            word.store(word.load(Relaxed) | bit, Relaxed);
            given += 1;
        }
        Some(given)
    }

    /// Marks a byte for each block, with no store waiting on another, and then packs the bytes
    /// into bits. `None` if any block was free already, or is no block.
    #[inline(never)]
    fn give_long_run(self, blocks: &[Block]) -> Option<usize> {
        let (mut marks, mut all_places) = ([0u8; MAX_SLAB_BLOCKS], 0);
        let places = blocks.iter().map_while(self.locator());
        let given = places.fold(0, |given, place| {
            marks[(place >> RECIPROCAL_SHIFT) as usize % MAX_SLAB_BLOCKS] = u8::MAX;
            all_places |= place;
            given + 1
        });
        let mut freed = 0;
        for (word, marks) in self.span.free.iter().zip(marks.as_chunks().0) {
            let (old, new) = (word.load(Relaxed), top_bits(marks));
            freed += (new & !old).count_ones() as usize;
            word.store(old | new, Relaxed);
        }
        (freed == given && all_places & INSIDE_A_BLOCK == 0).then_some(given)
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

#[inline(always)]
fn top_bits(bytes: &[u8; 64]) -> u64 {
    // SAFETY: every x86-64 processor has SSE2, and each load is of 16 bytes of the array.
    let pack =
        |part: &[u8; 16]| unsafe { _mm_movemask_epi8(_mm_loadu_si128(part.as_ptr().cast())) };
    bytes.as_chunks().0.iter().rev().fold(0, |bits, part| bits << 16 | pack(part) as u64)
}
