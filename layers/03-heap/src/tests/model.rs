//! What the heap has promised: which blocks are live, and what each holds.

use super::validate::validate;
use crate::{Gate, Owned, SeparateHeap};
use core::ptr::NonNull;
use std::collections::BTreeMap;

pub const SEPARATE_HEAPS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub size: usize,
    pub align: usize,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Plain,
    Zeroed,
    Separate(usize),
}

struct Live {
    size: usize,
    usable: usize,
    mark: u8,
    heap: Option<usize>,
}

pub struct Model {
    live: BTreeMap<usize, Live>,
    heaps: [SeparateHeap; SEPARATE_HEAPS],
    marks_used: usize,
    /// What the heap held before the model began.
    baseline: usize,
}

// SAFETY: any thread may use a separate heap.
unsafe impl Send for Model {}

fn owned(address: usize) -> Owned {
    NonNull::new(address as *mut u8).and_then(Owned::find).expect("the heap knows a live block")
}

/// The bytes that get a block's mark: all of the first few, then ever fewer, and the last.
fn probes(address: usize, size: usize) -> impl Iterator<Item = *mut u8> {
    let offsets = core::iter::successors(Some(0), |offset| Some(offset + 1 + offset / 16));
    let offsets = offsets.take_while(move |&offset| offset < size).chain(size.checked_sub(1));
    offsets.map(move |offset| (address + offset) as *mut u8)
}

fn assert_zero(address: usize, size: usize) {
    // SAFETY: the caller holds a block of this size.
    let bytes = unsafe { core::slice::from_raw_parts(address as *const u8, size.min(8 << 20)) };
    assert_eq!(bytes.iter().fold(0, |all, byte| all | byte), 0, "the block is not zero");
}

impl Model {
    pub fn new() -> Self {
        Gate::Main.open();
        let heaps = [(); _].map(|()| SeparateHeap::new().expect("there is memory"));
        Self { live: BTreeMap::new(), heaps, marks_used: 0, baseline: crate::usage().live }
    }

    pub fn addresses(&self) -> Vec<usize> {
        self.live.keys().copied().collect()
    }

    pub fn allocate(&mut self, Request { size, align, source }: Request) {
        let block = match source {
            Source::Plain => {
                Gate::Main.pop_aligned(size, align).or_else(|| crate::allocate(size, align))
            }
            Source::Zeroed => crate::allocate_zeroed(size, align),
            Source::Separate(heap) => self.heaps[heap].allocate(size, align),
        };
        let address = block.expect("there is memory").as_ptr() as usize;
        assert!(address.is_multiple_of(align.max(16)));
        if source == Source::Zeroed {
            assert_zero(address, size);
        }
        self.admit(
            address,
            size,
            if let Source::Separate(heap) = source { Some(heap) } else { None },
        );
    }

    pub fn resize(&mut self, address: usize, size: usize) -> usize {
        let old = self.retire(address);
        // SAFETY: the block is live, and the model has given it up.
        let new = unsafe { owned(address).resize(size) }.expect("there is memory").as_ptr();
        for probe in probes(new as usize, old.size).filter(|&probe| probe < new.wrapping_add(size))
        {
            // SAFETY: the probe is inside the new block.
            assert_eq!(unsafe { probe.read() }, old.mark, "a resize lost contents");
        }
        self.admit(new as usize, size, old.heap.filter(|_| new as usize == address));
        new as usize
    }

    pub fn release(&mut self, address: usize, wipe: bool) {
        let old = self.retire(address);
        // SAFETY: the block is live, and the model has given it up.
        unsafe {
            if wipe {
                owned(address).wipe();
                assert_zero(address, old.usable);
            }
            if !Gate::Main.push(address as *mut u8) {
                owned(address).release();
            }
        }
    }

    pub fn reset(&mut self, heap: usize) {
        self.live.retain(|_, block| block.heap != Some(heap));
        // SAFETY: the model has given its blocks up.
        unsafe { self.heaps[heap].release_all() };
    }

    /// Checks the heap's invariants, and that its accounts agree with the model's.
    pub fn validate(&self) {
        for unused in validate() {
            self.assert_vacant(unused.start, unused.end());
        }
        let usable_in = |heap| -> usize {
            self.live.values().filter(|block| block.heap == heap).map(|block| block.usable).sum()
        };
        let mut expected = self.baseline + usable_in(None);
        for (index, (lent, held)) in self.heaps.iter().map(SeparateHeap::usage).enumerate() {
            assert_eq!(lent, usable_in(Some(index)));
            expected += held;
        }
        assert_eq!(crate::usage().live, expected);
    }

    /// Checks and releases every block.
    pub fn finish(mut self) {
        self.addresses().into_iter().for_each(|address| self.release(address, false));
        self.validate();
        // SAFETY: they have no blocks left.
        self.heaps.into_iter().for_each(|heap| unsafe { heap.destroy() });
    }

    fn assert_vacant(&self, start: usize, end: usize) {
        let before = self.live.range(..end).next_back();
        let overlap = before.filter(|(address, block)| *address + block.usable > start);
        assert!(overlap.is_none(), "{start:#x}..{end:#x} overlaps a live block");
    }

    fn admit(&mut self, address: usize, size: usize, heap: Option<usize>) {
        let usable = owned(address).usable_size();
        assert!(usable >= size.max(1));
        self.assert_vacant(address, address + usable);
        self.marks_used += 1;
        let mark = (self.marks_used % 255 + 1) as u8;
        // SAFETY: the probes are inside the block.
        probes(address, size).for_each(|probe| unsafe { probe.write(mark) });
        self.live.insert(address, Live { size, usable, mark, heap });
    }

    fn retire(&mut self, address: usize) -> Live {
        let block = self.live.remove(&address).expect("the block is live");
        // SAFETY: the probes are inside the block.
        let intact = probes(address, block.size).all(|probe| unsafe { probe.read() } == block.mark);
        assert!(intact, "the live block at {address:#x} was overwritten");
        block
    }
}
