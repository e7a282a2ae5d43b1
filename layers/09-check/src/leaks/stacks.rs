//! Finds the dead part of a thread's stack, where stale pointers would hide leaks.

use core::ops::Range;

use opnew_sys::pages::PAGE;
use opnew_sys::residency::BATCH;

use super::residency::Residency;
use crate::memory::{WORD, page_of, word_at};
use crate::world::Standing;

const CONTROL_BLOCK_ALIGN: usize = 64;
/// The control block points to itself in its first and third words, and in between to its table of
/// dynamic thread-local storage.
const TLS_TABLE_OFFSET: usize = WORD;
/// The flags in which debuggers, too, look for whether an ended thread has been joined or detached.
const FLAGS_OFFSET: usize = 0x308;
const DISPOSED_OF: usize = 1 << 5;

/// A stack that glibc has made for a thread, which may have ended since.
pub struct ThreadStack {
    control_block: usize,
    pub range: Range<usize>,
}

impl ThreadStack {
    /// The lowest stack in `range`, which the kernel may have merged with its neighbours. Its guard
    /// is the mapping `guard` below the range or, where glibc uses guard regions, a page within.
    pub fn first_in(
        range: &Range<usize>,
        guard: Option<&Range<usize>>,
        residency: &Residency,
    ) -> Option<Self> {
        const WINDOW: usize = BATCH * PAGE;
        let lowest = guard.filter(|guard| guard.end == range.start).unwrap_or(range).start;
        range.clone().step_by(WINDOW).find_map(|window| {
            let mut found = None;
            residency.each_stretch(window..range.end.min(window + WINDOW), |bytes| {
                found =
                    found.or_else(|| bytes.chunks(PAGE).find_map(|page| topped_by(page, lowest)));
            });
            let (start, control_block) = found?;
            Some(Self {
                control_block,
                range: start.max(range.start)..page_of(control_block) + PAGE,
            })
        })
    }

    /// `threads` are all the threads there are, by thread pointer.
    pub fn live_part(&self, threads: &[Standing]) -> Range<usize> {
        match threads.binary_search_by_key(&self.control_block, |thread| thread.thread_pointer) {
            Ok(owner) => above_floor(self.range.clone(), &threads[owner..=owner]),
            // The control block holds the thread's result until it is joined.
            Err(_)
                if word_at(self.control_block + FLAGS_OFFSET)
                    .is_some_and(|flags| flags & DISPOSED_OF == 0) =>
            {
                self.control_block..self.range.end
            }
            // glibc keeps the stack, with its table, for the next thread.
            Err(_) => {
                self.control_block + TLS_TABLE_OFFSET..self.control_block + TLS_TABLE_OFFSET + WORD
            }
        }
    }
}

/// A stack from its thread's floor up. All of it counts while the thread runs on another stack.
pub fn above_floor(stack: Range<usize>, threads: &[Standing]) -> Range<usize> {
    let floors = threads
        .iter()
        .filter(|thread| stack.contains(&thread.stack_floor))
        .map(|thread| if thread.may_be_nested { stack.start } else { thread.stack_floor });
    floors.min().unwrap_or(stack.start)..stack.end
}

/// The start and the control block of the stack whose last page this is.
///
/// glibc's `struct pthread` holds the start and the size of the stack's mapping and the size of its
/// guard, side by side. Their offset varies between versions, but nothing else looks like that. A
/// stack that the program supplied, and may since have put to another use, has no guard there.
fn topped_by(page: &[u8], lowest: usize) -> Option<(usize, usize)> {
    let top = page.as_ptr_range().end as usize;
    let own_start = |words: &[[u8; WORD]; 3]| {
        let [start, size, guard] = words.map(usize::from_ne_bytes);
        let is_whole = (lowest..top).contains(&start) && start.wrapping_add(size) == top;
        (is_whole && (PAGE..size).contains(&guard)).then_some(start)
    };
    (0..page.len()).step_by(CONTROL_BLOCK_ALIGN).find_map(|offset| {
        let (words, address) = (page[offset..].as_chunks().0, page[offset..].as_ptr() as usize);
        let points_to_itself =
            [0, 2].iter().all(|&index| words.get(index) == Some(&address.to_ne_bytes()));
        points_to_itself.then(|| Some((words.array_windows().find_map(own_start)?, address)))?
    })
}
