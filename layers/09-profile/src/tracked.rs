//! One bit for each possible block, set if the tool follows that block.
//!
//! It tells a sampled block from the rest without touching either, and keeps the tool away from
//! blocks that it never saw allocated.

use core::ptr::{NonNull, null_mut};
use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU64};
use opnew_abi::MIN_ALIGN;
use opnew_record::map_once;

const ADDRESS_BITS: u32 = 47;
const REGION_BITS: u32 = 30;
const WORDS: usize = (1 << REGION_BITS) / MIN_ALIGN / 64;

type Region = [AtomicU64; WORDS];

static REGIONS: [AtomicPtr<Region>; 1 << (ADDRESS_BITS - REGION_BITS)] =
    [const { AtomicPtr::new(null_mut()) }; _];

#[inline(always)]
fn bit(block: NonNull<u8>) -> Option<(&'static AtomicU64, u64)> {
    let address = block.addr().get();
    // SAFETY: a region that was mapped stays mapped.
    let region = unsafe { REGIONS.get(address >> REGION_BITS)?.load(Acquire).as_ref() }?;
    let granule = address / MIN_ALIGN;
    Some((&region[granule / 64 % WORDS], 1 << (granule % 64)))
}

#[inline(always)]
pub fn contains(block: NonNull<u8>) -> bool {
    bit(block).is_some_and(|(word, mask)| word.load(Relaxed) & mask != 0)
}

/// Changes must take turns. `None` if memory has run out.
#[inline(always)]
pub fn insert(block: NonNull<u8>) -> Option<()> {
    let (word, mask) = bit(block).or_else(|| map_region(block))?;
    word.store(word.load(Relaxed) | mask, Relaxed);
    Some(())
}

/// Changes must take turns.
#[inline(always)]
pub fn remove(block: NonNull<u8>) {
    if let Some((word, mask)) = bit(block) {
        word.store(word.load(Relaxed) & !mask, Relaxed);
    }
}

#[cold]
fn map_region(block: NonNull<u8>) -> Option<(&'static AtomicU64, u64)> {
    let slot = REGIONS.get(block.addr().get() >> REGION_BITS)?;
    map_once(slot, size_of::<Region>(), |pages| pages.set_huge(false))?;
    bit(block)
}
