//! Memory for exceptions that is there when no more can be mapped.
//!
//! It lies in `.bss`, so it costs no resident memory until it is used. It takes no lock, so it
//! works after `fork` and in a signal handler.

use crate::exception::HEADER_SIZE;
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU64};

/// Holds a header and any exception class of the standard library but `filesystem_error`.
const SLOT: usize = HEADER_SIZE + 32;
/// A block is a run of slots within one group, which one word of bits keeps track of.
const GROUP: usize = u64::BITS as usize;
/// 11,264 slots in all: under 2 MiB, so that the first use never faults in a huge page.
const GROUPS: usize = 176;
const SLOTS: usize = GROUPS * GROUP;

#[repr(C, align(16))]
pub struct Reserve {
    /// Free slots are all zero.
    slots: UnsafeCell<[[u8; SLOT]; SLOTS]>,
    taken: [AtomicU64; GROUPS],
    /// For the first slot of a block, how many slots it has.
    lengths: [AtomicU8; SLOTS],
}

// SAFETY: a slot belongs to the thread that set its bit.
unsafe impl Sync for Reserve {}

fn run_of(length: usize) -> u64 {
    u64::MAX >> (GROUP - length)
}

impl Reserve {
    pub const fn new() -> Self {
        // SAFETY: zero is valid for bytes and for atomics.
        unsafe { core::mem::zeroed() }
    }

    /// A zeroed block of at least `size` bytes.
    pub fn take(&self, size: usize) -> Option<*mut u8> {
        let length = Some(size.div_ceil(SLOT)).filter(|length| (1..=GROUP).contains(length))?;
        let first = self.taken.iter().enumerate().find_map(|(group, word)| {
            let mut start = 0;
            let claim = |taken: u64| {
                let starts = (0..length).fold(u64::MAX, |starts, shift| starts & !taken >> shift);
                start = starts.trailing_zeros() as usize;
                (starts != 0).then(|| taken | run_of(length) << start)
            };
            word.try_update(Acquire, Relaxed, claim).ok().map(|_| group * GROUP + start)
        })?;
        self.lengths[first].store(length as u8, Relaxed);
        Some(self.slots.get().cast::<u8>().wrapping_add(first * SLOT))
    }

    /// False if `block` is not a block that was taken here.
    ///
    /// # Safety
    /// If it is, nothing uses it any more.
    pub unsafe fn release(&self, block: *mut u8) -> bool {
        let offset = (block as usize).wrapping_sub(self.slots.get() as usize);
        let first = offset / SLOT;
        let length = self.lengths.get(first).filter(|_| offset.is_multiple_of(SLOT));
        let Some(length @ 1..) = length.map(|length| usize::from(length.swap(0, Relaxed))) else {
            return false;
        };
        // SAFETY: the slots are the caller's until their bits are cleared.
        unsafe { block.write_bytes(0, length * SLOT) };
        self.taken[first / GROUP].fetch_and(!(run_of(length) << (first % GROUP)), Release);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_get_zeroed_blocks_that_never_overlap_and_all_come_back() {
        static RESERVE: Reserve = Reserve::new();
        let churn = |mark: u8| {
            let mut held = std::collections::VecDeque::new();
            let give_back = |block: &mut [u8]| {
                assert!(block.iter().all(|&byte| byte == mark));
                // SAFETY: taken below, and not used again.
                assert!(unsafe { RESERVE.release(block.as_mut_ptr()) });
            };
            for round in 0..5000 {
                let size = 1 + round * 7919 * usize::from(mark) % (GROUP * SLOT);
                // SAFETY: the block is this thread's, and has that many bytes.
                let block =
                    unsafe { std::slice::from_raw_parts_mut(RESERVE.take(size).unwrap(), size) };
                assert!(block.iter().all(|&byte| byte == 0));
                block.fill(mark);
                held.push_back(block);
                if held.len() > 20 {
                    give_back(held.pop_front().unwrap());
                }
            }
            held.into_iter().for_each(give_back);
        };
        std::thread::scope(|scope| (1..=4).for_each(|mark| drop(scope.spawn(move || churn(mark)))));

        assert_eq!(RESERVE.take(GROUP * SLOT + 1), None);
        let blocks: Vec<_> = std::iter::from_fn(|| RESERVE.take(SLOT)).collect();
        assert_eq!(blocks.len(), SLOTS);
        let strays = [blocks[0].wrapping_add(16), blocks[0].wrapping_sub(SLOT)];
        // SAFETY: nothing uses these blocks.
        let released = [strays[0], strays[1], blocks[0], blocks[0]]
            .map(|block| unsafe { RESERVE.release(block) });
        assert_eq!(released, [false, false, true, false]);
    }
}
