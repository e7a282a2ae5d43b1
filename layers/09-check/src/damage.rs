//! Explains changed signatures and poison.
//!
//! One long write damages several slots. It is blamed on the block that it came from, and the
//! others are excused.

use alloc::vec::Vec;
use core::iter::successors;
use core::ops::Range;

use opnew_format::StackId;
use opnew_format::check::{Access, Mistake, Noticed};

use crate::heap::signature::{self, SIGNATURE, changes};
use crate::heap::{self, Block, PackedSlot, State};
use crate::report::Report;
use crate::scratch::TryPush;

/// Bytes in or beside a block that the program should not have written.
pub struct Damage {
    block: Block,
    bytes: Range<usize>,
}

impl Damage {
    pub fn report(&self, noticed: Noticed, stack: StackId) {
        let mut report =
            Report::of_access(self.block, self.bytes.start, Access::Write, noticed, stack);
        report.finding.length = self.bytes.len() as u64;
        report.send();
    }
}

/// The kind of a stray access to `address`.
pub fn mistake_at(block: Block, address: usize) -> Mistake {
    if block.is_released() {
        Mistake::UseAfterFree
    } else if address < block.start() {
        Mistake::Underrun
    } else {
        Mistake::Overrun
    }
}

/// Checks what a slot last held, and makes it vacant.
#[inline(always)]
pub fn reclaim(former: Block, stack: StackId) {
    if former.state() == State::Poisoned && !signature::is_poisoned(former) {
        investigate(former.slot.pack(), Noticed::AtReuse, stack);
    }
    former.slot.vacate();
}

/// The arguments fit in registers, so the usual path stores nothing for this call.
#[cold]
pub fn investigate(slot: PackedSlot, noticed: Noticed, stack: StackId) {
    let block = slot.unpack().block();
    let was_live = block.is_live();
    if noticed == Noticed::AtRelease && !was_live {
        // Another thread has released it first, and its poison was taken for damage.
        return;
    }
    explain(block).iter().flatten().for_each(|damage| damage.report(noticed, stack));
    if was_live && !block.slot.class().is_large() {
        // Or the neighbours' damage would seem to have come through here.
        signature::sign(block);
    }
}

/// All damage that is not yet accounted for. Every other thread must stand still.
pub fn sweep(generation: u32) -> Vec<Damage> {
    let mut found = Vec::new();
    // The program may have had `fork` wipe such pages, or leave them out.
    let is_parents =
        |block: Block| block.is_live() && block.has_own_pages() && block.is_inherited(generation);
    for block in heap::blocks().filter(|&block| !is_parents(block) && !signature::is_intact(block))
    {
        explain(block).into_iter().flatten().for_each(|damage| _ = found.try_push(damage));
    }
    found
}

/// At most one write that came from below, and one from above.
fn explain(block: Block) -> [Option<Damage>; 2] {
    if block.is_excused() {
        return [None, None];
    }
    let seen = changes(block);
    let source = successors(Some(block), |&block| overrun_by(block)).last().unwrap_or(block);
    if source.slot.start() != block.slot.start() {
        let damage = changes(source)
            .rear
            .filter(|_| !source.is_excused())
            .map(|bytes| overrun(source, bytes));
        block.excuse();
        return [damage, None];
    }
    let below =
        seen.front.filter(|_| block.is_live()).or(seen.poison).map(|bytes| Damage { block, bytes });
    let above =
        seen.rear.filter(|_| block.is_live()).and_then(|bytes| match underrun_by(block, &bytes) {
            Some(next) if next.is_excused() => None,
            Some(next) => {
                next.excuse();
                Some(Damage { block: next, bytes: bytes.start..next.start() })
            }
            None => Some(overrun(block, bytes)),
        });
    block.excuse();
    [below, above]
}

/// Follows an overrun to its end, and excuses every block on the way.
fn overrun(block: Block, mut bytes: Range<usize>) -> Damage {
    let mut last = block;
    while changes(last).runs_through
        && let Some(next) = above(last)
        && let Some(front) = changes(next).front
    {
        bytes.end = changes(next).rear.unwrap_or(front).end;
        next.excuse();
        last = next;
    }
    block.excuse();
    Damage { block, bytes }
}

/// The block below, if a write ran out of it and into this one.
fn overrun_by(block: Block) -> Option<Block> {
    changes(block).front.filter(|front| front.start + 8 < block.start())?;
    below(block).filter(|&below| changes(below).runs_through)
}

/// The block above, if damage to this one's rear starts away from it and runs on up to that one.
fn underrun_by(block: Block, rear: &Range<usize>) -> Option<Block> {
    let is_continuous = rear.start > block.end() && rear.end == block.slot_end();
    let is_underrun = |&above: &Block| {
        above.is_live() && changes(above).front.is_some_and(|front| front.end == above.start())
    };
    is_continuous.then(|| above(block))?.filter(is_underrun)
}

fn above(block: Block) -> Option<Block> {
    neighbour(block, (block.slot_end()..).step_by(SIGNATURE))
}

fn below(block: Block) -> Option<Block> {
    neighbour(block, (0..block.slot.start()).rev().step_by(SIGNATURE))
}

/// The first signed block that a write meets as it runs along `path` through plain slots.
fn neighbour(block: Block, path: impl Iterator<Item = usize>) -> Option<Block> {
    let is_plain = |block: &Block| block.slot.class().is_plain();
    path.map_while(heap::find)
        .take_while(|other| is_plain(&block) && is_plain(other))
        .find(|other| other.is_used() && other.slot.start() != block.slot.start())
        .filter(|&other| !signature::is_out_of_sight(other))
}
