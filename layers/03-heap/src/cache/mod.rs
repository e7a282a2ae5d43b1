//! One thread's cache of free blocks, and what it does when a bin runs empty or full.

mod budget;
mod front;
mod handover;
mod lodging;
mod period;
mod policy;
mod regular;
mod room;
mod spans;
mod thread;
#[cfg(test)]
mod validate;

pub use lodging::cached_bytes;
pub use regular::Regular;
pub use thread::{
    Follower, add_follower, allocate, become_guest, drain, follow, give_span, release,
    stop_watching_threads, take_span,
};
#[cfg(test)]
pub use validate::validate;

use crate::block::{Block, stop_at_bad_release};
use crate::class::{CLASS_SLOTS, Class};
use crate::metadata;
use crate::shelf::{Shelf, Shortage};
use crate::shelves::Seat;
use crate::store::SWEEPS;
use budget::Budget;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use front::{Front, SLOT};
use policy::{Level, Policy};
use spans::SpanCache;

/// A thread's exclusive hold on its front.
///
/// For each class, `limit - top = (capacity - height) * SLOT`, and the stack's slots `1..=height`
/// hold distinct free blocks of that class.
struct Cache {
    front: &'static Front,
    policies: [Policy; CLASS_SLOTS],
    spans: SpanCache,
    source: Source,
    budget: Budget,
    sweeps_seen: u32,
}

/// Where an empty bin gets blocks.
#[derive(Clone, Copy)]
enum Source {
    Seat(Seat),
    Separate(&'static Shelf),
}

/// Which cached blocks to give back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sweep {
    Idle,
    Everything,
}

impl Cache {
    fn new(front: &'static Front, source: Source) -> Self {
        Self {
            front,
            policies: [Policy::NEW; _],
            spans: SpanCache::NEW,
            source,
            budget: Budget::NEW,
            sweeps_seen: SWEEPS.load(Relaxed),
        }
    }

    /// For a new thread, whose use of each class is light until it shows otherwise.
    fn move_to(&mut self, seat: Seat) {
        self.source = Source::Seat(seat);
        self.policies.iter_mut().for_each(Policy::forget_use);
    }

    #[inline]
    fn allocate(&mut self, class: Class) -> Option<NonNull<u8>> {
        // SAFETY: the front is this thread's.
        unsafe { self.front.pop(self.front.bin(class)) }.or_else(|| self.refill(class))
    }

    /// # Safety
    /// `block` is a released block of `class`.
    #[inline]
    unsafe fn release(&mut self, class: Class, block: Block) {
        // SAFETY: the front is this thread's, and the caller vouches for the block.
        if !unsafe { self.front.push(self.front.bin(class), block) } {
            // SAFETY: the caller's promise.
            unsafe { self.release_into_full_bin(class, block) };
        }
    }

    #[inline(never)]
    fn refill(&mut self, class: Class) -> Option<NonNull<u8>> {
        let wanted = self.policies[class.index()].ran_empty(class);
        self.sweep_if_asked();
        self.set_level(class, wanted);
        let (policy, source) = (self.policies[class.index()], self.source);
        let mut single = [Block::NONE];
        let slots = self.stack(class).get_mut(..policy.batch(class)).unwrap_or(&mut single);
        let taken = match source {
            Source::Seat(seat) if policy.is_lightly_used(class) => {
                seat.for_light_use(class).take(class, slots)
            }
            Source::Seat(seat) => seat.take(class, slots),
            Source::Separate(shelf) => shelf.take(class, slots, Shortage::AddSlabs),
        };
        if taken < slots.len() {
            slots.copy_within(slots.len() - taken.., 0);
        }
        let block = slots[taken.checked_sub(1)?];
        self.set_height(class, taken - 1);
        self.policies[class.index()].note_refill(taken);
        block.pointer()
    }

    /// # Safety
    /// As for [`Cache::release`].
    #[inline(never)]
    unsafe fn release_into_full_bin(&mut self, class: Class, block: Block) {
        self.make_room(class, block);
        // SAFETY: the front is this thread's, and the caller vouches for the block.
        if !unsafe { self.front.push(self.front.bin(class), block) } {
            Shelf::give(class, &mut [block]);
        }
    }

    fn make_room(&mut self, class: Class, block: Block) {
        let height = self.height(class);
        if self.stack(class)[..height].last() == Some(&block) {
            stop_at_bad_release(block.0);
        }
        let policy = &mut self.policies[class.index()];
        let (level, wanted, keep) = (policy.level, policy.ran_full(class), policy.keep());
        if wanted <= level || !self.set_level(class, wanted) {
            self.flush(class, keep);
            self.set_level(class, wanted.min(level));
        }
        self.sweep_if_asked();
    }

    /// Gives back all but the `keep` blocks that were released last.
    fn flush(&mut self, class: Class, keep: usize) {
        let height = self.height(class);
        let (stack, count) = (self.stack(class), height.saturating_sub(keep));
        let runs = Shelf::give(class, &mut stack[..count]);
        stack.copy_within(count..height, 0);
        self.set_height(class, height - count);
        self.policies[class.index()].note_flush(count, runs);
    }

    #[inline]
    fn sweep_if_asked(&mut self) {
        let sweeps = SWEEPS.load(Relaxed);
        if core::mem::replace(&mut self.sweeps_seen, sweeps) != sweeps {
            self.sweep(Sweep::Idle);
            lodging::sweep_parked(Sweep::Idle);
        }
    }

    #[inline]
    fn with_spans<T>(&mut self, work: impl FnOnce(&mut SpanCache, &mut Budget) -> T) -> T {
        let result = work(&mut self.spans, &mut self.budget);
        self.front.span_bytes.store(self.spans.bytes(), Relaxed);
        result
    }

    #[inline(never)]
    fn sweep(&mut self, sweep: Sweep) {
        let all = sweep == Sweep::Everything;
        self.with_spans(|spans, budget| spans.sweep(all, budget));
        for class in Class::all() {
            let (height, policy) = (self.height(class), &mut self.policies[class.index()]);
            if policy.level != Level::NONE && (all || policy.is_idle(height)) {
                self.flush(class, 0);
                self.set_level(class, Level::NONE);
                self.policies[class.index()] = Policy::NEW;
            }
        }
    }

    /// Moves a bin's blocks to a stack of another size. Fails if they or the budget do not fit.
    fn set_level(&mut self, class: Class, new: Level) -> bool {
        let (old, height) = (self.policies[class.index()].level, self.height(class));
        let [old_bytes, new_bytes] = [old, new].map(|level| level.capacity() * class.size());
        if new == old
            || height > new.capacity()
            || !self.budget.change(class.size(), old_bytes, new_bytes)
        {
            return false;
        }
        let old_stack = self.lowest_slot(class);
        let mut limit = 0;
        if new != Level::NONE {
            let Some(stack) = metadata::take(new.slots() * SLOT) else {
                self.budget.change(class.size(), new_bytes, old_bytes);
                return false;
            };
            // SAFETY: both stacks have room for the zero and `height` blocks.
            unsafe {
                stack.cast::<Block>().as_ptr().copy_from_nonoverlapping(old_stack, 1 + height)
            };
            let last = stack.as_ptr() as usize + new.capacity() * SLOT;
            limit = last.wrapping_sub(self.front.slot(0) as usize);
        }
        self.front.bin(class).limit.store(limit, Relaxed);
        self.policies[class.index()].level = new;
        self.set_height(class, height);
        self.front.capacities[class.index()].store(new.capacity() as u16, Relaxed);
        if old != Level::NONE
            && let Some(stack) = NonNull::new(old_stack)
        {
            // SAFETY: it came from `take` with this length, and the bin no longer names it.
            unsafe { metadata::give(stack.cast(), old.slots() * SLOT) };
        }
        true
    }

    fn capacity(&self, class: Class) -> usize {
        self.policies[class.index()].level.capacity()
    }

    fn height(&self, class: Class) -> usize {
        self.capacity(class) - self.front.bin(class).room()
    }

    fn set_height(&mut self, class: Class, height: usize) {
        let (bin, room) = (self.front.bin(class), self.capacity(class) - height);
        bin.top.store(bin.limit.load(Relaxed).wrapping_sub(room * SLOT), Relaxed);
    }

    fn lowest_slot(&self, class: Class) -> *mut Block {
        self.front
            .slot(self.front.bin(class).limit.load(Relaxed))
            .wrapping_sub(self.capacity(class))
    }

    /// The slots above the zero.
    fn stack(&mut self, class: Class) -> &mut [Block] {
        // SAFETY: the stack is this cache's alone, and has that many slots.
        unsafe {
            core::slice::from_raw_parts_mut(self.lowest_slot(class).add(1), self.capacity(class))
        }
    }
}
