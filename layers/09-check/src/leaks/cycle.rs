//! Describes a ring of lost blocks, and tells whether `shared_ptr`s hold it together.

use core::iter::successors;

use arrayvec::ArrayVec;

use super::groups::Tally;
use crate::heap::{self, Block, PackedSlot};
use crate::memory::{WORD, bytes_at, word_at};
use crate::report::first_word;

/// A block, and the pointer by which it was first reached. Visit zero is the root.
#[derive(Clone, Copy)]
pub struct Visit {
    pub slot: PackedSlot,
    pub from: usize,
    pub place: usize,
}

pub struct Cycle {
    /// Each points to the next. Of a long ring, only the last few are here.
    pub members: ArrayVec<Tally, { Self::LISTED }>,
    pub is_shared: bool,
}

impl Cycle {
    pub const LISTED: usize = 12;

    /// The ring that is closed by the pointer to the root at `place`, in `visits[last]`.
    pub fn trace(visits: &[Visit], last: usize, place: usize) -> Option<Self> {
        let backwards = successors(Some(last), |&index| (index != 0).then(|| visits[index].from));
        // Each block, with the place of the pointer that leads to it.
        let mut ring: ArrayVec<(Block, usize), { Self::LISTED }> = backwards
            .take(Self::LISTED)
            .map(|index| {
                (
                    visits[index].slot.unpack().block(),
                    if index == 0 { place } else { visits[index].place },
                )
            })
            .collect();
        ring.reverse();
        let is_shared = is_shared(&ring, visits);
        // Strings, lists and maps all point into themselves.
        (is_shared || ring.len() > 1).then(|| Self {
            members: ring.iter().map(|&(block, _)| Tally::of(block)).collect(),
            is_shared,
        })
    }
}

/// One control block is not enough: a lost parent may own a child that points back with a raw
/// pointer. Then the ring must be the object and its own control block, or a captured copy.
fn is_shared(ring: &[(Block, usize)], visits: &[Visit]) -> bool {
    let control_of =
        |&(block, place): &(Block, usize)| Control::of(block).or_else(|| Control::beside(place));
    let controls = || ring.iter().filter_map(control_of);
    let is_apart = |&(block, _): &(Block, usize)| {
        Control::of(block).is_some_and(|control| !control.holds_object)
    };
    controls().all(|control| control.has_owner_in(visits))
        && match (controls().count(), ring.len()) {
            (0, _) => false,
            (2.., _) | (_, 1) => true,
            (_, 2) if ring.iter().any(is_apart) => true,
            _ => ring.iter().any(|&(_, place)| is_in_function(place)),
        }
}

/// Whether the pointer at `place` is a `std::function`'s, to its closure: libstdc++ follows it with
/// a spare word and two functions.
fn is_in_function(place: usize) -> bool {
    let is_static = |word: usize| !heap::is_own(word) && !bytes_at(word, 1).is_empty();
    [2, 3].iter().all(|index| word_at(place + index * WORD).is_some_and(is_static))
}

/// The block in which a `shared_ptr` keeps its counts.
struct Control {
    block: Block,
    /// As with `make_shared`.
    holds_object: bool,
    weak_pointers: usize,
}

impl Control {
    fn of(block: Block) -> Option<Self> {
        let type_info = word_at(first_word(block).checked_sub(WORD)?)?;
        let name = bytes_at(word_at(type_info.checked_add(WORD)?)?, 48);
        let names = |part: &[u8]| name.windows(part.len()).any(|window| window == part);
        let count_word = |index: usize| {
            word_at(block.start() + index * WORD).filter(|_| block.size() > index * WORD)
        };
        let weak_pointers = if names(b"_Sp_counted_") {
            // libstdc++ counts one more for all the owners together.
            (count_word(1)? >> 32).saturating_sub(1)
        } else if names(b"__shared_ptr_") {
            count_word(2)?
        } else {
            return None;
        };
        Some(Self { block, holds_object: names(b"_inplace") || names(b"_emplace"), weak_pointers })
    }

    /// A `shared_ptr` at `place` names its control block in its second word.
    fn beside(place: usize) -> Option<Self> {
        let start = word_at(place + WORD)?;
        Self::of(heap::find(start).filter(|block| block.start() == start)?)
    }

    /// Whether these blocks point to it more often than `weak_ptr`s account for.
    fn has_owner_in(&self, visits: &[Visit]) -> bool {
        let blocks = visits.iter().map(|visit| visit.slot.unpack().block());
        let words = blocks.flat_map(|block| bytes_at(block.start(), block.size()).as_chunks().0);
        words
            .filter(|&&word| usize::from_ne_bytes(word) == self.block.start())
            .nth(self.weak_pointers)
            .is_some()
    }
}
