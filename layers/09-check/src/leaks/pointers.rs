//! Finds the pointers to live blocks in a range of memory.

use core::ops::Range;

use opnew_sys::pages::PAGE;

use super::residency::Residency;
use crate::heap::{self, Block};
use crate::memory::WORD;

/// Programs keep tags in the bits above an address.
const ADDRESS_MASK: usize = (1 << 47) - 1;
/// Tags in the three low bits can point past the end of a tiny block.
const LOW_TAG: usize = 7;

#[derive(Clone, Copy)]
pub enum Alignment {
    Words,
    /// Every byte, for packed structures. Such pointers are taken to have no tag.
    Bytes,
}

pub struct Reader<'a> {
    residency: &'a Residency,
    extent: Range<usize>,
    alignment: Alignment,
}

impl<'a> Reader<'a> {
    pub fn new(residency: &'a Residency, alignment: Alignment) -> Self {
        Self { residency, extent: heap::extent(), alignment }
    }

    /// The live block that a word points to, whatever its tags.
    #[inline(always)]
    pub fn target(&self, word: usize) -> Option<Block> {
        self.block_at(word & ADDRESS_MASK)
    }

    /// A pointer just past a block counts, because an empty array has no other.
    #[inline(always)]
    fn block_at(&self, address: usize) -> Option<Block> {
        if address.wrapping_sub(self.extent.start)
            >= self.extent.end.wrapping_sub(self.extent.start)
        {
            return None;
        }
        heap::find(address).filter(|block| {
            block.is_live() && address.wrapping_sub(block.start()) <= block.size().max(LOW_TAG)
        })
    }

    /// Calls `visit` with the place and the target of each pointer in a live block.
    #[inline(always)]
    pub fn in_block(&self, block: Block, visit: &mut impl FnMut(usize, Block)) {
        if block.size() < PAGE && !block.has_own_pages() && !block.slot.class().is_large() {
            // SAFETY: such a block has no page to itself that the program could have taken away.
            self.in_bytes(
                unsafe { core::slice::from_raw_parts(block.start() as _, block.size()) },
                visit,
            );
        } else {
            self.in_range(block.bytes(), visit);
        }
    }

    /// Like [`Reader::in_block`], for memory that may fault or be mostly untouched.
    pub fn in_range(&self, range: Range<usize>, visit: &mut impl FnMut(usize, Block)) {
        self.residency.each_stretch(range, |bytes| self.in_bytes(bytes, visit));
    }

    #[inline(always)]
    fn in_bytes(&self, bytes: &[u8], visit: &mut impl FnMut(usize, Block)) {
        let mut offer = |word: &[u8; WORD], mask: usize| {
            if let Some(block) = self.block_at(usize::from_ne_bytes(*word) & mask) {
                visit(word.as_ptr() as usize, block);
            }
        };
        match self.alignment {
            Alignment::Words => {
                let aligned = bytes.get(bytes.as_ptr().align_offset(WORD)..).unwrap_or_default();
                aligned.as_chunks().0.iter().for_each(|word| offer(word, ADDRESS_MASK));
            }
            Alignment::Bytes => bytes.array_windows().for_each(|word| offer(word, usize::MAX)),
        }
    }
}
