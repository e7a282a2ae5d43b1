//! Marks every block that the roots lead to.

use alloc::vec::Vec;

use super::live_blocks;
use super::pointers::{Alignment, Reader};
use super::residency::Residency;
use super::roots::Roots;
use crate::heap::{self, Block, Mark, PackedSlot};

struct Marker {
    /// Marked, but not yet read. It never grows: it may lie where a root was listed, and would move
    /// away while that is being read.
    pending: Vec<PackedSlot>,
}

impl Marker {
    #[inline(always)]
    fn reach(&mut self, block: Block) {
        if block.mark() == Mark::Unseen {
            block.set_mark(Mark::Reachable);
            block.slot.prefetch();
            self.pending.push(block.slot.pack());
        }
    }

    fn read_block(&mut self, reader: &Reader, block: Block) {
        self.pending.push(block.slot.pack());
        self.drain(reader);
    }

    fn read_roots(&mut self, reader: &Reader, roots: &Roots) {
        for range in &roots.ranges {
            reader.in_range(range.clone(), &mut |_, block| self.reach(block));
        }
        self.drain(reader);
    }

    fn drain(&mut self, reader: &Reader) {
        while let Some(slot) = self.pending.pop() {
            reader.in_block(slot.unpack().block(), &mut |_, block| self.reach(block));
        }
    }
}

/// `None` if memory ran out.
pub fn mark_reachable(roots: &Roots, residency: &Residency, generation: u32) -> Option<()> {
    let reader = Reader::new(residency, Alignment::Words);
    let mut marker = Marker { pending: Vec::new() };
    marker.pending.try_reserve_exact(live_blocks().count()).ok()?;
    // A thread that was stopped inside an allocation may hold only its slot's address.
    let held = roots.registers.iter().filter_map(|&word| reader.target(word).or(heap::find(word)));
    held.filter(|block| block.is_live()).for_each(|block| marker.reach(block));
    if generation > 1 {
        // The parent answers for its blocks, which threads that the fork left behind may have held.
        live_blocks()
            .filter(|block| block.is_inherited(generation))
            .for_each(|block| marker.reach(block));
    }
    marker.read_roots(&reader, roots);

    // Reading at every byte costs more, so it is done only to save a block from being reported.
    if live_blocks().any(|block| block.mark() == Mark::Unseen) {
        let reader = Reader::new(residency, Alignment::Bytes);
        marker.read_roots(&reader, roots);
        live_blocks()
            .filter(|block| block.mark() == Mark::Reachable)
            .for_each(|block| marker.read_block(&reader, block));
    }
    Some(())
}
