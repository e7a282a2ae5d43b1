//! The memory that a program can reach without going through the heap.
//!
//! That is every mapping that could hold a pointer, so thread-local storage, coroutine stacks and
//! the program's own `mmap` regions need no special knowledge. What takes care is to leave out the
//! dead parts of stacks, where stale pointers would hide leaks.

use alloc::vec::Vec;
use core::ops::Range;

use opnew_sys::pages::PAGE;
use rustix::mm::MprotectFlags;

use crate::heap::{self, GRANULE};
use crate::memory::{WORD, bytes_at};
use crate::proc::{Backing, Mapping};
use crate::scratch::TryPush;
use crate::world::{Standing, World};

/// Words of glibc's thread control block: itself, its table of dynamic TLS, itself again, and the
/// stack protector's value. Compilers rely on the first and the last.
const SELF_WORDS: [usize; 2] = [0, 2];
const TLS_TABLE_WORD: usize = 1;
const PROTECTOR_WORD: usize = 5;
const CONTROL_BLOCK_ALIGN: usize = 64;

pub struct Roots {
    pub ranges: Vec<Range<usize>>,
    /// The general registers of interrupted threads.
    pub registers: Vec<usize>,
}

impl Roots {
    pub fn find(world: &World, own: Standing, mappings: &[Mapping]) -> Option<Self> {
        let mut roots = Self { ranges: Vec::new(), registers: Vec::new() };
        let mut threads = Vec::new();
        for thread in world.others().chain([own]) {
            threads.try_push(thread)?;
            roots.add_registers(thread)?;
        }
        threads.sort_unstable_by_key(|thread| thread.thread_pointer);
        for (index, mapping) in
            mappings.iter().enumerate().filter(|(_, mapping)| may_hold_pointers(mapping))
        {
            let range = mapping.range.clone();
            let below = index.checked_sub(1).map(|below| &mappings[below]);
            let has_guard = below
                .is_some_and(|below| below.range.end == range.start && below.access.is_empty());
            let live = if mapping.backing == Backing::MainStack {
                live_part(range, threads.iter())
            } else if let Some(control) = control_block(&range).filter(|_| has_guard) {
                match threads.binary_search_by_key(&control, |thread| thread.thread_pointer) {
                    Ok(owner) => live_part(range, threads[owner..=owner].iter()),
                    // glibc keeps the stack of an ended thread, with its table, for the next.
                    Err(_) if world.is_whole => {
                        control + TLS_TABLE_WORD * WORD..control + (TLS_TABLE_WORD + 1) * WORD
                    }
                    Err(_) => range,
                }
            } else {
                range
            };
            roots.add_outside_heap(live)?;
        }
        Some(roots)
    }

    fn add_registers(&mut self, thread: Standing) -> Option<()> {
        let Some(context) = thread.registers else { return Some(()) };
        let machine = &context.uc_mcontext;
        machine.gregs[..=libc::REG_RSP as usize]
            .iter()
            .try_for_each(|&word| self.registers.try_push(word as usize))?;
        // SAFETY: the kernel saved the vector registers there, or left the pointer null.
        let vectors = unsafe { machine.fpregs.as_ref() }.map(|state| state._xmm.as_ptr_range());
        vectors.map_or(Some(()), |vectors| {
            self.ranges.try_push(vectors.start as usize..vectors.end as usize)
        })
    }

    /// The kernel merges neighbouring mappings, so one can be partly the checker's.
    fn add_outside_heap(&mut self, range: Range<usize>) -> Option<()> {
        let extent = heap::extent();
        let mut start = range.start;
        let overlap = range.start.max(extent.start) & !(GRANULE - 1)..range.end.min(extent.end);
        for granule in overlap.step_by(GRANULE).filter(|&granule| heap::is_own(granule)) {
            if start < granule {
                self.ranges.try_push(start..granule)?;
            }
            start = granule + GRANULE;
        }
        if start < range.end { self.ranges.try_push(start..range.end) } else { Some(()) }
    }
}

fn may_hold_pointers(mapping: &Mapping) -> bool {
    match mapping.backing {
        Backing::Anonymous | Backing::MainStack => mapping.access.contains(MprotectFlags::READ),
        Backing::PrivateFile => mapping.access.contains(MprotectFlags::WRITE),
        Backing::Other => false,
    }
}

/// A stack from its thread's floor up. All of it counts while the thread runs on another stack.
fn live_part<'a>(stack: Range<usize>, threads: impl Iterator<Item = &'a Standing>) -> Range<usize> {
    let floors = threads.map(|thread| thread.stack_floor).filter(|floor| stack.contains(floor));
    floors.min().unwrap_or(stack.start)..stack.end
}

/// The control block at the top of `range`, if that is the stack of a thread, live or ended.
fn control_block(range: &Range<usize>) -> Option<usize> {
    if heap::is_own(range.end - 1) {
        return None;
    }
    let word = |bytes: &[u8], index: usize| {
        bytes.as_chunks().0.get(index).copied().map(usize::from_ne_bytes)
    };
    let protector =
        word(bytes_at(opnew_sys::thread::pointer(), CONTROL_BLOCK_ALIGN), PROTECTOR_WORD);
    let top = bytes_at(range.end - PAGE, PAGE);
    let is_control_block = |bytes: &&[u8]| {
        SELF_WORDS.iter().all(|&index| word(bytes, index) == Some(bytes.as_ptr() as usize))
            && word(bytes, PROTECTOR_WORD) == protector
    };
    top.chunks(CONTROL_BLOCK_ALIGN).find(is_control_block).map(|bytes| bytes.as_ptr() as usize)
}
