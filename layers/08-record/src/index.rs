//! A hash table that is read without a lock.

use core::num::NonZeroU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicUsize};
use opnew_sys::pages::{PAGE, Pages};

const FIRST_BITS: usize = 10;

/// Folds `value` into a running hash, which may start as 0.
#[inline(always)]
pub fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash ^ value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

struct Slot {
    key: [AtomicU32; 2],
    /// Zero in a free slot.
    value: AtomicU32,
}

impl Slot {
    #[inline]
    fn key(&self) -> u64 {
        u64::from(self.key[0].load(Relaxed)) << 32 | u64::from(self.key[1].load(Relaxed))
    }
}

/// Maps well-mixed 64-bit keys to numbers. Zero bytes are an empty index.
///
/// Writers must take turns. A reader that meets a writer may miss an entry, so look again under
/// the writers' lock before inserting.
#[derive(Default)]
pub struct Index {
    /// The address of the slots, with the logarithm of their number in its low bits.
    table: AtomicUsize,
    length: AtomicUsize,
}

impl Index {
    pub const fn new() -> Self {
        Self { table: AtomicUsize::new(0), length: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<NonZeroU32> {
        NonZeroU32::new(find(self.slots(), key)?.1)
    }

    /// Starts to load the slot for `key`, so that the cache misses of several keys overlap.
    #[inline]
    pub fn prefetch(&self, key: u64) {
        let slots = self.slots();
        let slot = slots.as_ptr().wrapping_add(key as usize & slots.len().wrapping_sub(1));
        opnew_sys::prefetch(slot as usize);
    }

    /// Adds or replaces an entry. `None` if memory has run out.
    pub fn insert(&self, key: u64, value: NonZeroU32) -> Option<()> {
        let length = self.length.load(Relaxed);
        if length * 4 >= self.slots().len() * 3 {
            self.grow()?;
        }
        let (slot, old) = find(self.slots(), key)?;
        self.length.store(length + usize::from(old == 0), Relaxed);
        fill(slot, key, value.get());
        Some(())
    }

    #[cold]
    fn grow(&self) -> Option<()> {
        let old = self.slots();
        let bits = old.len().checked_ilog2().map_or(FIRST_BITS, |bits| bits as usize + 1);
        let pages = crate::mapping::map_table(size_of::<Slot>() << bits)?;
        let table = pages.start | bits;
        for slot in old.iter().filter(|slot| slot.value.load(Relaxed) != 0) {
            fill(find(slots_of(table), slot.key())?.0, slot.key(), slot.value.load(Relaxed));
        }
        self.table.store(table, Release);
        crate::footprint::add(pages.length - size_of_val(old));
        if !old.is_empty() {
            // SAFETY: a reader that is still in the old table sees free slots, which is a miss.
            unsafe { Pages { start: old.as_ptr() as usize, length: size_of_val(old) }.discard() };
        }
        Some(())
    }

    #[inline]
    fn slots(&self) -> &[Slot] {
        slots_of(self.table.load(Acquire))
    }
}

#[inline]
fn slots_of(table: usize) -> &'static [Slot] {
    if table == 0 {
        return &[];
    }
    // SAFETY: `grow` mapped this many slots there, and they are never unmapped.
    unsafe {
        core::slice::from_raw_parts((table & !(PAGE - 1)) as *const Slot, 1 << (table % PAGE))
    }
}

/// The slot that holds `key`, or else the free one where it belongs, with its value.
#[inline]
fn find(slots: &[Slot], key: u64) -> Option<(&Slot, u32)> {
    let mask = slots.len().checked_sub(1)?;
    (key as usize & mask..).find_map(|position| {
        let slot = &slots[position & mask];
        let value = slot.value.load(Acquire);
        (value == 0 || slot.key() == key).then_some((slot, value))
    })
}

fn fill(slot: &Slot, key: u64, value: u32) {
    slot.key[0].store((key >> 32) as u32, Relaxed);
    slot.key[1].store(key as u32, Relaxed);
    slot.value.store(value, Release);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_survive_growth_and_can_be_replaced() {
        let index = Index::new();
        let key = |number: u32| mix(0, number.into());
        assert_eq!(index.get(key(1)), None);
        for number in 1..50_000 {
            index.insert(key(number), NonZeroU32::new(number).unwrap()).unwrap();
        }
        assert!((1..50_000).all(|number| index.get(key(number)) == NonZeroU32::new(number)));
        assert_eq!(index.get(key(50_000)), None);
        index.insert(key(7), NonZeroU32::MAX).unwrap();
        assert_eq!(index.get(key(7)), Some(NonZeroU32::MAX));
    }
}
