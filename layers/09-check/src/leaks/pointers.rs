//! Finds the pointers to live blocks in a range of memory.

use core::ops::Range;

use opnew_sys::pages::PAGE;
use rustix::fd::OwnedFd;
use zerocopy::IntoBytes;

use crate::heap::{self, Block};
use crate::memory::{WORD, is_readable, page_of};
use crate::proc;

/// Programs keep tags in the bits above an address.
const ADDRESS_MASK: usize = (1 << 47) - 1;
/// Tags in the three low bits can point past the end of a tiny block.
const LOW_TAG: usize = 7;
/// Shorter ranges are not worth asking the kernel about.
const SPARSE_LENGTH: usize = 16 * PAGE;
/// The bits of a `pagemap` entry that say "present" and "swapped".
const HAS_CONTENTS: u64 = 3 << 62;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alignment {
    Words,
    /// Every byte, for packed structures.
    Bytes,
}

pub struct Reader {
    pagemap: Option<OwnedFd>,
    extent: Range<usize>,
    pub alignment: Alignment,
}

impl Reader {
    pub fn new() -> Self {
        let pagemap = proc::open(c"/proc/thread-self/pagemap");
        Self { pagemap, extent: heap::extent(), alignment: Alignment::Words }
    }

    /// The live block that `word` points into, or just past, as it does to an empty array.
    #[inline(always)]
    pub fn target(&self, word: usize) -> Option<Block> {
        let address = if self.alignment == Alignment::Words { word & ADDRESS_MASK } else { word };
        if !self.extent.contains(&address) {
            return None;
        }
        heap::find(address).filter(|block| {
            block.is_live() && address.wrapping_sub(block.start()) <= block.size().max(LOW_TAG)
        })
    }

    /// Calls `visit` with the place and the target of each pointer in a live block.
    #[inline(always)]
    pub fn in_block(&self, block: Block, visit: &mut impl FnMut(usize, Block)) {
        if block.size() < PAGE && !block.slot.class().is_large() {
            // SAFETY: such a block has no page to itself that the program could have taken away.
            unsafe { self.in_readable(block.bytes(), visit) };
        } else {
            self.in_range(block.bytes(), visit);
        }
    }

    /// Like [`Reader::in_block`], for memory that may fault or be mostly untouched.
    pub fn in_range(&self, range: Range<usize>, visit: &mut impl FnMut(usize, Block)) {
        let mut entries = [0u64; 256];
        let mut run = range.start..range.start;
        for batch in (page_of(range.start)..range.end).step_by(entries.len() * PAGE) {
            let pages = (batch..range.end).step_by(PAGE).take(entries.len());
            let entries = &mut entries[..pages.len()];
            if range.len() < SPARSE_LENGTH || !self.read_pagemap(batch, entries) {
                entries.fill(HAS_CONTENTS);
            }
            for (page, entry) in pages.zip(entries) {
                if *entry & HAS_CONTENTS != 0 && is_readable(page) {
                    run.end = range.end.min(page + PAGE);
                } else {
                    // SAFETY: each page of the run was found readable.
                    unsafe {
                        self.in_readable(
                            core::mem::replace(&mut run, page + PAGE..page + PAGE),
                            visit,
                        )
                    };
                }
            }
        }
        // SAFETY: as above.
        unsafe { self.in_readable(run, visit) };
    }

    fn read_pagemap(&self, first_page: usize, entries: &mut [u64]) -> bool {
        let (offset, length) = ((first_page / PAGE * WORD) as u64, size_of_val(entries));
        self.pagemap.as_ref().is_some_and(|file| {
            rustix::io::pread(file, entries.as_mut_bytes(), offset) == Ok(length)
        })
    }

    /// # Safety
    /// All of `range` can be read.
    #[inline(always)]
    unsafe fn in_readable(&self, range: Range<usize>, visit: &mut impl FnMut(usize, Block)) {
        let (mut place, step) = match self.alignment {
            Alignment::Words => (range.start.next_multiple_of(WORD), WORD),
            Alignment::Bytes => (range.start, 1),
        };
        while place + WORD <= range.end {
            // SAFETY: the caller's promise.
            if let Some(block) = self.target(unsafe { (place as *const usize).read_unaligned() }) {
                visit(place, block);
            }
            place += step;
        }
    }
}
