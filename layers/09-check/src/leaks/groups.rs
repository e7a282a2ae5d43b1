//! Sorts lost blocks into roots and what they keep alive, and sums them by stack.

use alloc::vec::Vec;
use core::cmp::Reverse;

use arrayvec::ArrayVec;
use opnew_format::StackId;
use opnew_format::check::{Amount, LEAK, Leak, Member, SCAN, Scan};
use opnew_record::Recorder;
use zerocopy::IntoBytes;

use super::cycle::{Cycle, Visit};
use super::live_blocks;
use super::pointers::{Alignment, Reader};
use super::residency::Residency;
use crate::heap::{Block, Mark};
use crate::report::first_word;
use crate::scratch::{self, Map, TryPush};
use crate::settings;

/// How many groups of kept blocks a leak lists.
const LISTED_KEPT: usize = 8;
/// How many ways back to a root are traced for one stack, which keeps the scan linear.
const CYCLE_ATTEMPTS: u32 = 16;

/// Blocks from one stack.
#[derive(Clone, Copy)]
pub struct Tally {
    allocated: StackId,
    amount: Amount,
    first_word: usize,
}

impl Tally {
    pub fn of(block: Block) -> Self {
        Self { amount: amount(block), ..Self::like(block) }
    }

    fn like(block: Block) -> Self {
        Self {
            allocated: block.allocated(),
            amount: Amount::default(),
            first_word: first_word(block),
        }
    }

    fn publish(&self, recorder: &Recorder) -> Member {
        recorder.publish(self.allocated);
        Member {
            amount: self.amount,
            vtable: recorder.locate(self.first_word),
            allocated: self.allocated,
        }
    }
}

fn amount(block: Block) -> Amount {
    Amount { blocks: 1, bytes: block.size() as u64 }
}

struct Group {
    roots: Tally,
    kept: Amount,
    cycle: Option<Cycle>,
    cycle_attempts: u32,
}

impl Group {
    fn like(block: Block) -> Self {
        Self { roots: Tally::like(block), kept: Amount::default(), cycle: None, cycle_attempts: 0 }
    }

    /// Considers the cycle that closes at `visits[last]`.
    fn offer_cycle(&mut self, visits: &[Visit], last: usize, place: usize) {
        if self.cycle_attempts < CYCLE_ATTEMPTS
            && !self.cycle.as_ref().is_some_and(|cycle| cycle.is_shared)
        {
            self.cycle_attempts += 1;
            let better = Cycle::trace(visits, last, place)
                .filter(|cycle| cycle.is_shared || self.cycle.is_none());
            self.cycle = better.or(self.cycle.take());
        }
    }
}

#[derive(Default)]
pub struct Survey {
    /// By the stack of the roots.
    lost: Map<u32, Group>,
    /// By the stack of the roots, and then their own.
    kept: Map<(u32, u32), Tally>,
    listed_reachable: Map<u32, Group>,
    reachable: Amount,
}

impl Survey {
    /// Starts from the marks of reachable blocks, and clears all marks. `None` if memory ran out.
    pub(super) fn take(residency: &Residency, generation: u32) -> Option<Self> {
        let mut survey = Self::default();
        let reader = Reader::new(residency, Alignment::Words);
        let mut visits = Vec::new();
        let mut has_lost = false;
        for block in live_blocks() {
            match block.mark() {
                Mark::Unseen => {
                    has_lost = true;
                    choose_root(&reader, block, &mut visits)?;
                }
                Mark::Reachable if !block.is_inherited(generation) => {
                    survey.count_reachable(block)?
                }
                _ => {}
            }
        }
        if has_lost {
            for root in live_blocks().filter(|block| block.mark() == Mark::Root) {
                survey.count_lost(&reader, root, &mut visits)?;
            }
        }
        live_blocks().for_each(|block| block.set_mark(Mark::Unseen));
        Some(survey)
    }

    fn count_reachable(&mut self, block: Block) -> Option<()> {
        self.reachable += amount(block);
        if settings().list_reachable {
            scratch::entry(&mut self.listed_reachable, block.allocated().get(), || {
                Group::like(block)
            })?
            .roots
            .amount += amount(block);
        }
        Some(())
    }

    /// Gives `root` the kept blocks that no earlier root has taken. Breadth first, so that the
    /// first way back to it is the shortest.
    fn count_lost(&mut self, reader: &Reader, root: Block, visits: &mut Vec<Visit>) -> Option<()> {
        let stack = root.allocated().get();
        let group = scratch::entry(&mut self.lost, stack, || Group::like(root))?;
        group.roots.amount += amount(root);
        spread(reader, root, visits, |visits, from, place, target| {
            if target.start() == root.start() {
                group.offer_cycle(visits, from, place);
            }
            if target.mark() != Mark::Kept {
                return Some(false);
            }
            target.set_mark(Mark::Unseen);
            group.kept += amount(target);
            let key = (stack, target.allocated().get());
            scratch::entry(&mut self.kept, key, || Tally::like(target))?.amount += amount(target);
            Some(true)
        })
    }

    pub fn write(&self, number: u32, signal: i32) {
        let recorder = opnew_record::current();
        let mut kept = Vec::new();
        self.kept.iter().for_each(|(&(root, _), tally)| _ = kept.try_push((root, tally)));
        kept.sort_unstable_by_key(|&(root, tally)| (root, Reverse(tally.amount.bytes)));
        let mut lost = Amount::default();
        for (&stack, group) in &self.lost {
            lost += group.roots.amount;
            lost += group.kept;
            let own = kept[kept.partition_point(|&(root, _)| root < stack)..].iter();
            let largest = own
                .take_while(|&&(root, _)| root == stack)
                .take(LISTED_KEPT)
                .map(|&(_, tally)| tally);
            let flags = if group.cycle.as_ref().is_some_and(|cycle| cycle.is_shared) {
                Leak::SHARED_CYCLE
            } else {
                0
            };
            write_group(recorder, number, flags, group, largest);
        }
        for group in self.listed_reachable.values() {
            write_group(recorder, number, Leak::REACHABLE, group, core::iter::empty());
        }
        recorder.append(SCAN, &[], |entry| {
            *entry = Scan { number, signal, reachable: self.reachable, lost }
        });
    }
}

fn write_group<'a>(
    recorder: &Recorder,
    scan: u32,
    flags: u32,
    group: &'a Group,
    kept: impl Iterator<Item = &'a Tally>,
) {
    let cycle = group.cycle.as_ref().map_or(&[][..], |cycle| &cycle.members);
    let members: ArrayVec<Member, { Cycle::LISTED + LISTED_KEPT }> =
        cycle.iter().chain(kept).map(|tally| tally.publish(recorder)).collect();
    let Member { amount: roots, vtable, allocated } = group.roots.publish(recorder);
    let leak = Leak {
        scan,
        allocated,
        roots,
        kept: group.kept,
        vtable,
        cycle_length: cycle.len() as u32,
        flags,
    };
    recorder.append(LEAK, &[members.as_bytes()], |entry| *entry = leak);
}

/// Makes `root` a root, and every lost block that it leads to kept, earlier roots included.
fn choose_root(reader: &Reader, root: Block, visits: &mut Vec<Visit>) -> Option<()> {
    root.set_mark(Mark::Root);
    spread(reader, root, visits, |_, _, _, target| {
        let mark = target.mark();
        if matches!(mark, Mark::Unseen | Mark::Root) && target.start() != root.start() {
            target.set_mark(Mark::Kept);
        }
        Some(mark == Mark::Unseen)
    })
}

/// Goes through the blocks that `root` leads to. `follow` gets the visits so far, and a pointer as
/// the visit that holds it, its place and its target. It says whether to read the target too.
fn spread(
    reader: &Reader,
    root: Block,
    visits: &mut Vec<Visit>,
    mut follow: impl FnMut(&[Visit], usize, usize, Block) -> Option<bool>,
) -> Option<()> {
    visits.clear();
    let mut outcome = visits.try_push(Visit { slot: root.slot.pack(), from: 0, place: 0 });
    let mut from = 0;
    while let Some(visit) = visits.get(from) {
        reader.in_block(visit.slot.unpack().block(), &mut |place, target| match follow(
            visits, from, place, target,
        ) {
            Some(true) => {
                outcome =
                    outcome.and(visits.try_push(Visit { slot: target.slot.pack(), from, place }))
            }
            Some(false) => {}
            None => outcome = None,
        });
        from += 1;
    }
    outcome
}
