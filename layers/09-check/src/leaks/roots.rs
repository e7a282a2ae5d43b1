//! The memory that a program can reach without going through the heap.
//!
//! That is every mapping that could hold a pointer, so thread-local storage, coroutine stacks and
//! the program's own `mmap` regions need no special knowledge.

use alloc::vec::Vec;
use core::ops::Range;

use opnew_sys::pages::PAGE;
use rustix::mm::MprotectFlags;

use super::residency::Residency;
use super::stacks::{self, ThreadStack};
use crate::heap::{self, GRANULE};
use crate::proc::{Backing, Mapping};
use crate::scratch::TryPush;
use crate::world::{Standing, World};

pub struct Roots {
    pub ranges: Vec<Range<usize>>,
    /// The general registers of interrupted threads.
    pub registers: Vec<usize>,
}

impl Roots {
    pub fn find(
        world: &World,
        own: Standing,
        mappings: &[Mapping],
        residency: &Residency,
    ) -> Option<Self> {
        let mut roots = Self { ranges: Vec::new(), registers: Vec::new() };
        let mut threads = Vec::new();
        for thread in world.others().chain([own]) {
            threads.try_push(thread)?;
            roots.add_registers(thread)?;
            if let Some(top) = thread.signal_stack_top {
                roots.ranges.try_push(thread.stack_floor..top)?;
            }
        }
        threads.sort_unstable_by_key(|thread| thread.thread_pointer);
        for (index, mapping) in
            mappings.iter().enumerate().filter(|(_, mapping)| may_hold_pointers(mapping))
        {
            let range = match mapping.backing {
                Backing::MainStack => stacks::above_floor(mapping.range.clone(), &threads),
                _ => mapping.range.clone(),
            };
            let below = mappings[..index].last();
            let guard = below.filter(|below| below.access.is_empty()).map(|below| &below.range);
            let may_hold_stacks = world.is_whole && mapping.backing == Backing::Anonymous;
            each_outside_heap(range, |mut part| {
                while may_hold_stacks
                    && let Some(stack) = ThreadStack::first_in(&part, guard, residency)
                {
                    roots.ranges.try_push(part.start..stack.range.start)?;
                    roots.ranges.try_push(stack.live_part(&threads))?;
                    part.start = stack.range.end;
                }
                roots.ranges.try_push(part)
            })?;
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
        let vectors = unsafe { machine.fpregs.as_ref() }.map(vector_registers);
        vectors.map_or(Some(()), |vectors| self.ranges.try_push(vectors))
    }
}

/// The kernel merges neighbouring mappings, so one can be partly the checker's.
fn each_outside_heap(
    range: Range<usize>,
    mut visit: impl FnMut(Range<usize>) -> Option<()>,
) -> Option<()> {
    let extent = heap::extent();
    let mut start = range.start;
    let overlap = range.start.max(extent.start) & !(GRANULE - 1)..range.end.min(extent.end);
    for granule in overlap.step_by(GRANULE).filter(|&granule| heap::is_own(granule)) {
        if start < granule {
            visit(start..granule)?;
        }
        start = granule + GRANULE;
    }
    if start < range.end { visit(start..range.end) } else { Some(()) }
}

/// The wide registers follow the `xmm` ones, if the kernel's note in between says so.
fn vector_registers(state: &libc::_libc_fpstate) -> Range<usize> {
    const NOTE_OFFSET: usize = 464;
    const EXTENDED: u32 = 0x4650_5853;
    let start = core::ptr::from_ref(state) as usize;
    // SAFETY: the note lies within the structure.
    let [magic, length] = unsafe { *((start + NOTE_OFFSET) as *const [u32; 2]) };
    state._xmm.as_ptr() as usize
        ..start + if magic == EXTENDED { length as usize } else { NOTE_OFFSET }
}

/// Whether the program has made memory unreadable that may still hold pointers: part of a live
/// block, or a mapping of its own.
pub fn is_sealed(mapping: &Mapping) -> bool {
    /// Anything longer is taken for reserved addresses.
    const LONGEST: usize = 256 << 20;
    let Mapping { range, access, backing } = mapping;
    let is_in_block = || {
        // Without guard regions, the kernel merges it with the guard pages and fences beside it.
        let mut blocks = range
            .clone()
            .step_by(PAGE)
            .take_while(|&page| heap::is_own(page))
            .filter_map(heap::find);
        blocks
            .any(|block| block.is_live() && range.start < block.end() && range.end > block.start())
    };
    let is_programs = || {
        *backing == Backing::Anonymous
            && range.len() <= LONGEST
            && !(heap::is_own(range.start) && heap::is_own(range.end - 1))
    };
    !access.contains(MprotectFlags::READ) && (is_in_block() || is_programs())
}

fn may_hold_pointers(mapping: &Mapping) -> bool {
    match mapping.backing {
        Backing::Anonymous | Backing::MainStack => {
            mapping.access.contains(MprotectFlags::READ) || is_sealed(mapping)
        }
        Backing::File => mapping.access.contains(MprotectFlags::WRITE),
        Backing::Other => false,
    }
}
