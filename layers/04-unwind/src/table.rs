//! A hash table from addresses to small values that never blocks, for readers or for writers.
//!
//! It is a cache: an insertion that races with growth, or finds no memory, is dropped. A table
//! that has been outgrown stays mapped for those who still read it, which wastes a third at most.

use crate::stamp::Stamp;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use opnew_sys::elf::Module;
use opnew_sys::pages::{PAGE, Pages};

const EMPTY: usize = 0;
/// No address, and no likely piece of garbage either.
const BEING_WRITTEN: usize = 0x8d5a_c3b1_79e2_46f7;
const FIRST_BITS: usize = 5;
const GROWTH_BITS: usize = 2;

fn is_key(word: usize) -> bool {
    word != EMPTY && word != BEING_WRITTEN
}

#[repr(C)]
pub(crate) struct Slot<T> {
    key: AtomicUsize,
    stamp: AtomicU64,
    value: UnsafeCell<MaybeUninit<T>>,
    /// The slot that was first asked for after this one.
    pub next: Hint,
}

/// A guess at a slot of the same generation: its offset in bytes, plus [`Hint::SETTLED`].
pub(crate) struct Hint(AtomicU32);

impl Hint {
    const SETTLED: u32 = 1;

    pub fn none() -> &'static Self {
        static NONE: Hint = Hint(AtomicU32::new(Hint::SETTLED));
        &NONE
    }
}

impl<T: Copy> Slot<T> {
    #[inline(always)]
    pub(crate) fn stamp(&self) -> Stamp {
        Stamp::from_raw(self.stamp.load(Acquire))
    }

    /// # Safety
    /// The slot's stamp is permanent, or was just seen to be current. No one replaces such a value.
    #[inline(always)]
    pub(crate) unsafe fn value(&self) -> &T {
        // SAFETY: the value was written before the key and the stamp were published.
        unsafe { (*self.value.get()).assume_init_ref() }
    }

    /// A copy that may be torn by [`Slot::replace`].
    pub(crate) fn peek(&self) -> MaybeUninit<T> {
        // SAFETY: the memory is valid, and the copy promises nothing about its contents.
        unsafe { self.value.get().read_volatile() }
    }

    /// Overwrites a value whose stamp is `stale`, which no reader accepts.
    pub(crate) fn replace(&self, key: usize, stale: Stamp, stamp: Stamp, value: T) {
        if self.key.compare_exchange(key, BEING_WRITTEN, Acquire, Relaxed).is_err() {
            return;
        }
        // Another thread may have got here first, and its value may be in use.
        if self.stamp() == stale {
            self.fill(key, stamp, value)
        } else {
            self.key.store(key, Release)
        }
    }

    /// Empties the slot if it is for code that has been unloaded. No reader can have such a slot in
    /// hand, since each asks only about frames of its own stack.
    fn clear_if_unloaded(&self) -> bool {
        let key = self.key.load(Acquire);
        let is_unloaded =
            || self.stamp() != Stamp::PERMANENT && Module::start_of(key - 1).is_none();
        if !is_key(key)
            || !is_unloaded()
            || self.key.compare_exchange(key, BEING_WRITTEN, Acquire, Relaxed).is_err()
        {
            return false;
        }
        // The code may have come back, and been looked up, just before the slot was claimed.
        let is_cleared = is_unloaded();
        self.key.store(if is_cleared { EMPTY } else { key }, Release);
        is_cleared
    }

    fn fill(&self, key: usize, stamp: Stamp, value: T) {
        // SAFETY: the caller claimed the slot, and no reader accepts it before the stores below.
        unsafe { self.value.get().write(MaybeUninit::new(value)) };
        self.stamp.store(stamp.get(), Release);
        self.key.store(key, Release);
    }
}

/// One generation of a table: `1 << bits` slots, of which at most half are in use.
pub(crate) struct Slots<T: 'static> {
    first: *const Slot<T>,
    bits: usize,
}

impl<T: Copy> Slots<T> {
    #[inline(always)]
    fn at(&self, index: usize) -> &'static Slot<T> {
        // SAFETY: callers keep the index below `1 << bits`, and slots are never unmapped.
        unsafe { &*self.first.add(index) }
    }

    #[inline(always)]
    fn home(&self, key: usize) -> usize {
        key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.bits)
    }

    #[inline(always)]
    fn after(&self, index: usize) -> usize {
        (index + 1) & ((1 << self.bits) - 1)
    }

    #[inline(always)]
    pub fn find(&self, key: usize) -> Option<&'static Slot<T>> {
        let mut index = self.home(key);
        loop {
            let slot = self.at(index);
            let found = slot.key.load(Acquire);
            if found == key && key != EMPTY {
                return Some(slot);
            }
            core::hint::cold_path();
            if found == EMPTY {
                return None;
            }
            index = self.after(index);
        }
    }

    /// Like [`Slots::find`]. Where the hint is right, the slot's address does not depend on `key`,
    /// so the processor runs ahead and does not wait for each return address in turn. A hint is
    /// written once, so that threads do not fight over it.
    ///
    /// # Safety
    /// `hint` is [`Hint::none`], or belongs to one of these slots.
    #[inline(always)]
    pub unsafe fn find_near(&self, hint: &Hint, key: usize) -> Option<&'static Slot<T>> {
        let offset = hint.0.load(Relaxed);
        // SAFETY: a hint holds the offset of a slot in its generation.
        let guess = unsafe { &*self.first.byte_add((offset & !Hint::SETTLED) as usize) };
        if guess.key.load(Acquire) == key && key != EMPTY {
            return Some(guess);
        }
        let slot = self.find(key)?;
        if offset == 0 {
            core::hint::cold_path();
            let found = core::ptr::from_ref(slot).addr() - self.first.addr();
            hint.0.store(u32::try_from(found).unwrap_or(0) | Hint::SETTLED, Relaxed);
        }
        Some(slot)
    }

    fn add(&self, key: usize, stamp: Stamp, value: T) {
        let mut index = self.home(key);
        loop {
            match self.at(index).key.compare_exchange(EMPTY, BEING_WRITTEN, Acquire, Relaxed) {
                Ok(_) => return self.at(index).fill(key, stamp, value),
                Err(found) if found == key => return,
                Err(_) => index = self.after(index),
            }
        }
    }
}

/// All zero bytes at first, so a static one takes no memory until it is used.
#[repr(C, align(64))]
pub struct Table<T> {
    first: [Slot<T>; 1 << FIRST_BITS],
    /// Zero while `first` is in use. Then the address of the slots, plus their `bits`.
    current: AtomicUsize,
    /// At least the slots in use. It never falls below what an earlier generation allowed, so
    /// none can be overfilled.
    tickets: AtomicUsize,
    growing: AtomicBool,
}

// SAFETY: a value is written only by the thread that claimed its slot, before it is published.
unsafe impl<T: Send + Sync> Sync for Table<T> {}

impl<T: Copy> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Table<T> {
    pub const fn new() -> Self {
        // SAFETY: zero is valid for atomics, and values are `MaybeUninit`.
        unsafe { core::mem::zeroed() }
    }

    #[inline(always)]
    pub(crate) fn slots(&'static self) -> Slots<T> {
        match self.current.load(Acquire) {
            0 => Slots { first: self.first.as_ptr(), bits: FIRST_BITS },
            word => Slots { first: (word & !(PAGE - 1)) as _, bits: word & 63 },
        }
    }

    /// The value that was inserted for `key` as permanent.
    #[inline(always)]
    pub fn get(&'static self, key: usize) -> Option<&'static T> {
        let slot = self.slots().find(key).filter(|slot| slot.stamp() == Stamp::PERMANENT)?;
        // SAFETY: the stamp is permanent.
        Some(unsafe { slot.value() })
    }

    pub fn insert(&'static self, key: usize, stamp: Stamp, value: T) {
        if !is_key(key) {
            return;
        }
        loop {
            let slots = self.slots();
            let take = |taken: usize| (taken < 1 << (slots.bits - 1)).then_some(taken + 1);
            if self.tickets.try_update(Relaxed, Relaxed, take).is_ok() {
                return slots.add(key, stamp, value);
            }
            if self.growing.swap(true, Acquire) {
                return;
            }
            let has_room =
                self.slots().bits > slots.bits || self.sweep(&slots) || self.grow(&slots).is_some();
            self.growing.store(false, Release);
            if !has_room {
                return;
            }
        }
    }

    /// Whether dropping what is known of unloaded code made enough room. A key that lay behind an
    /// emptied slot may be missed afterwards, and is then inserted again.
    #[cold]
    fn sweep(&self, slots: &Slots<T>) -> bool {
        let cleared =
            (0..1 << slots.bits).filter(|&index| slots.at(index).clear_if_unloaded()).count();
        let earlier_limit = 1 << (slots.bits - GROWTH_BITS - 1);
        self.tickets
            .update(Relaxed, Relaxed, |taken| taken.saturating_sub(cleared).max(earlier_limit));
        cleared >= earlier_limit
    }

    /// Only permanent values move: the others may be replaced meanwhile, or be long stale.
    #[cold]
    fn grow(&self, old: &Slots<T>) -> Option<()> {
        let bits = old.bits + GROWTH_BITS;
        let pages = Pages::map((size_of::<Slot<T>>() << bits).next_multiple_of(PAGE))?;
        pages.populate();
        let new = Slots { first: pages.start as _, bits };
        for slot in (0..1 << old.bits).map(|index| old.at(index)) {
            let key = slot.key.load(Acquire);
            if is_key(key) && slot.stamp() == Stamp::PERMANENT {
                // SAFETY: the stamp is permanent.
                new.add(key, Stamp::PERMANENT, unsafe { *slot.value() });
            }
        }
        self.current.store(pages.start | bits, Release);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn racing_threads_never_see_a_wrong_value_and_all_keys_settle() {
        static TABLE: Table<[usize; 2]> = Table::new();
        let pass = || {
            let mut misses = 0;
            for key in (2..20_000).map(|number| number * 16) {
                match TABLE.get(key) {
                    Some(value) => assert_eq!(*value, [key, !key]),
                    None => {
                        misses += 1;
                        TABLE.insert(key, Stamp::PERMANENT, [key, !key]);
                    }
                }
            }
            misses
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(pass))));
        pass();
        assert_eq!(pass(), 0);
    }

    #[test]
    fn unloaded_code_takes_no_room() {
        static TABLE: Table<usize> = Table::new();
        // No module lies this low.
        (2..20_000).for_each(|key| TABLE.insert(key, Stamp::from_raw(1), key));
        assert_eq!(TABLE.slots().bits, FIRST_BITS);
    }
}
