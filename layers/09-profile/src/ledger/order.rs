//! Tells in which order a site's blocks are freed, without keeping a list of them.
//!
//! Each block remembers its position, as on a stack. Freeing the top is LIFO and lowers the stack.
//! Otherwise a free just above the previous one is FIFO, and one just below it is LIFO again.

use crate::thread::ThreadNumber;
use crate::trailer::{POSITION_BITS, SiteNumber};
use opnew_format::profile::Counts;

const SLOTS: usize = 1 << 16;
/// Blocks that stay behind leave gaps of up to this many positions in an order.
const MAX_GAP: u32 = 64;

/// Threads interleave at random, so each has its own sequence. Zero bytes are none.
pub struct Orders([Sequence; SLOTS]);

impl Orders {
    /// A sequence that collides with another starts afresh, and only loses some votes.
    #[inline(always)]
    pub fn of(&mut self, site: SiteNumber, thread: ThreadNumber) -> &mut Sequence {
        let sequence = &mut self.0[(site.0 as usize + usize::from(thread.0) * 40_503) % SLOTS];
        if (sequence.site, sequence.thread) != (site, thread) {
            *sequence = Sequence::new(site, thread);
        }
        sequence
    }
}

pub struct Sequence {
    site: SiteNumber,
    thread: ThreadNumber,
    live: u32,
    /// The position of the next block.
    top: u32,
    last_freed: u32,
}

impl Sequence {
    #[inline(always)]
    fn new(site: SiteNumber, thread: ThreadNumber) -> Self {
        Self { site, thread, live: 0, top: 1, last_freed: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self) -> u32 {
        self.live = self.live.saturating_add(1);
        self.top = self.top.wrapping_add(1);
        self.top.wrapping_sub(1)
    }

    #[inline(always)]
    pub fn remove(&mut self, position: u32, counts: &mut Counts) {
        if self.live <= 1 {
            counts.alone += u64::from(self.live == 1);
            *self = Self::new(self.site, self.thread);
            return;
        }
        self.live -= 1;
        if distance(position, self.top) == 1 {
            self.top = self.top.wrapping_sub(1);
            counts.newest_first += 1;
            return;
        }
        let near = 1..=(self.live / 16).clamp(1, MAX_GAP);
        if near.contains(&distance(self.last_freed, position)) {
            counts.oldest_first += 1;
        } else if near.contains(&distance(position, self.last_freed)) {
            counts.newest_first += 1;
        } else {
            counts.out_of_order += 1;
        }
        self.last_freed = position;
    }
}

#[inline(always)]
fn distance(from: u32, to: u32) -> u32 {
    to.wrapping_sub(from) % (1 << POSITION_BITS)
}

#[cfg(test)]
mod tests {
    extern crate std;
    use super::*;
    use std::collections::VecDeque;

    /// Keeps about `depth` blocks alive, and returns the LIFO, FIFO and other votes in percent.
    fn votes(depth: usize, mut choose: impl FnMut(usize) -> usize) -> [u64; 3] {
        let (mut sequence, mut live, mut counts) =
            (Sequence::new(SiteNumber(0), ThreadNumber(1)), VecDeque::new(), Counts::default());
        // Long enough for positions to wrap.
        for round in 0..400_000 {
            (0..round % 7).for_each(|_| live.push_back(sequence.push() % (1 << POSITION_BITS)));
            while live.len() > depth {
                sequence.remove(live.remove(choose(live.len())).unwrap(), &mut counts);
            }
        }
        let votes = [counts.newest_first, counts.oldest_first, counts.out_of_order];
        votes.map(|part| part * 100 / votes.iter().sum::<u64>())
    }

    #[test]
    fn steady_stacks_queues_and_caches_are_told_apart() {
        let mut noise = 0;
        for depth in [4, 100] {
            assert_eq!(votes(depth, |length| length - 1), [100, 0, 0]);
            assert_eq!(votes(depth, |_| 0), [0, 100, 0]);
            let [lifo, fifo, _] = votes(depth, |length| {
                noise = opnew_record::mix(noise, 1);
                noise as usize % length
            });
            assert!(lifo < 50 && fifo < 50, "{lifo}% and {fifo}% at depth {depth}");
        }
    }
}
