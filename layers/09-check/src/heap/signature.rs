//! The bytes around a live block, and in a released one.
//!
//! ```text
//! live      | front (16) | the program's bytes | rear (16 or more) |
//! released  | front (16) | poison, in whole 16-byte steps | rear   |
//! ```
//!
//! Against a guard page the front is absent, or the rear is short.

use core::ops::Range;

use opnew_abi::Form;

use super::{Block, Class, State};
use crate::memory::is_readable;

pub const SIGNATURE: usize = 16;
/// No valid UTF-8 holds this byte, and no small integer.
const FILL: u8 = 0xfa;
const FILLED: u128 = u128::from_ne_bytes([FILL; 16]);
/// The rear of a roomy slot is signed only this far.
const LONGEST_REAR: usize = 256;

/// The 16 bytes before a block.
///
/// `delete[]` on a single object takes the last eight for an array cookie, and runs that many
/// destructors before the checker hears of it. A count of one runs the right one, but is mostly
/// zero bytes, and would hide `p[-1] = 0`. The loop ends at `count * sizeof(T)`, so for an even
/// size 2^63 + 1 means one as well.
#[inline(always)]
fn front(block: Block) -> u128 {
    let cookie = if block.has_form(Form::NewArray) {
        FILLED as u64
    } else if block.has_form(Form::New) && block.size() % 2 == 1 {
        1
    } else {
        1 << 63 | 1
    };
    u128::from(cookie) << 64 | u128::from(FILLED as u64)
}

#[inline(always)]
fn has_front(block: Block) -> bool {
    block.start() != block.slot.start()
}

#[inline(always)]
fn rear(block: Block, start: usize) -> Range<usize> {
    start..block.slot_end().min(block.end() + LONGEST_REAR)
}

#[inline(always)]
fn poisoned(block: Block) -> Range<usize> {
    block.start() & !15..(block.end() + 15) & !15
}

/// Each word of a released block names it in its six high bytes, seven bits to a byte. No such word
/// is a valid address, so a program that follows one faults with the block's name in a register.
/// The two low bytes take up the offset that it may have added. No byte is zero, or ASCII.
#[inline(always)]
fn poison_word(block: Block) -> u64 {
    // Inverted, or the name of a high address would be the kernel's.
    let bits = !((block.slot.start() as u64 + 16) >> 5);
    let bits = (bits & 0x3fff) << 16 | (bits >> 14 & 0x3fff) << 32 | (bits >> 28) << 48;
    (bits & 0x007f_007f_007f_0000) | (bits & 0x3f80_3f80_3f80_0000) << 1 | 0x8080_8080_8080_8080
}

/// The released block that `word` was read from.
pub fn source_of_poison(word: u64) -> Option<Block> {
    let name = &word.to_be_bytes()[..6];
    let bits = name.iter().fold(0, |bits, byte| bits << 7 | usize::from(!byte & 0x7f));
    super::find(bits << 5)
        .filter(|&block| block.is_released() && poison_word(block) >> 16 == word >> 16)
}

/// Reads within a slot.
#[inline(always)]
fn load<T>(address: usize) -> T {
    // SAFETY: callers stay inside a slot that is not fenced, and read only integers.
    unsafe { (address as *const T).read_unaligned() }
}

/// Writes within a slot.
#[inline(always)]
fn store<T>(address: usize, value: T) {
    // SAFETY: callers stay inside a slot, and off the program's live bytes.
    unsafe { (address as *mut T).write_unaligned(value) }
}

/// Visits 16-byte pieces that cover `range`, of 16 bytes or more, and may overlap. Most ranges
/// take two, and no loop.
#[inline(always)]
fn cover(range: Range<usize>, mut visit: impl FnMut(usize)) {
    visit(range.start);
    visit(range.end - 16);
    let mut piece = range.start + 16;
    while piece < range.end - 16 {
        visit(piece);
        piece += 16;
    }
}

#[inline(always)]
fn holds(range: Range<usize>, pattern: u128) -> bool {
    let mut difference = 0;
    cover(range, |piece| difference |= load::<u128>(piece) ^ pattern);
    difference == 0
}

#[inline(always)]
pub fn sign(block: Block) {
    if has_front(block) {
        store(block.start() - SIGNATURE, front(block));
    }
    let rear = rear(block, block.end());
    if rear.end - rear.start >= SIGNATURE {
        cover(rear, |piece| store(piece, FILLED));
    } else {
        rear.for_each(|byte| store(byte, FILL));
    }
}

#[inline(always)]
pub fn is_signed(block: Block) -> bool {
    let rear = rear(block, block.end());
    let rear_holds = if rear.end - rear.start >= SIGNATURE {
        holds(rear, FILLED)
    } else {
        rear.into_iter().all(|byte| load::<u8>(byte) == FILL)
    };
    rear_holds && (!has_front(block) || load::<u128>(block.start() - SIGNATURE) == front(block))
}

#[inline(always)]
fn poison_pattern(block: Block) -> u128 {
    let word = u128::from(poison_word(block));
    word << 64 | word
}

#[inline(always)]
pub fn poison(block: Block) {
    let pattern = poison_pattern(block);
    if block.size() != 0 {
        cover(poisoned(block), |piece| store(piece, pattern));
    }
}

#[inline(always)]
pub fn is_poisoned(block: Block) -> bool {
    block.size() == 0 || holds(poisoned(block), poison_pattern(block))
}

/// Whether a block in any state shows no sign of a stray write.
pub fn is_intact(block: Block) -> bool {
    match block.state() {
        // A program may protect all the pages of a page-aligned block, which is always large.
        State::Live if block.slot.class().is_large() => !can_read_rear(block) || is_signed(block),
        State::Live => is_signed(block),
        State::Poisoned => is_poisoned(block),
        State::Vacant | State::Fenced => true,
    }
}

fn can_read_rear(block: Block) -> bool {
    (block.slot.class() == Class::LARGE_GUARDED && block.end() == block.slot_end())
        || is_readable(block.end())
}

/// From the first changed byte of each part to its last.
pub struct Changes {
    pub front: Option<Range<usize>>,
    pub poison: Option<Range<usize>>,
    pub rear: Option<Range<usize>>,
    /// Whether the rear has changed at both ends, as after a write that ran on through it.
    pub runs_through: bool,
}

/// The changes to a live or poisoned block.
pub fn changes(block: Block) -> Changes {
    let changed = |range: Range<usize>, pattern: u128| {
        let expected = |byte: usize| pattern.to_le_bytes()[(byte - range.start) % 16];
        let mut bytes = range.clone().filter(|&byte| load::<u8>(byte) != expected(byte));
        bytes.next().map(|first| first..bytes.next_back().unwrap_or(first) + 1)
    };
    let front_end = if block.is_live() { block.start() } else { poisoned(block).start };
    let has_front = has_front(block) && front_end == block.start();
    let rear = rear(block, if block.is_live() { block.end() } else { poisoned(block).end });
    let rear_change = changed(rear.clone(), FILLED);
    Changes {
        front: has_front.then(|| changed(front_end - SIGNATURE..front_end, front(block))).flatten(),
        poison: (!block.is_live())
            .then(|| changed(poisoned(block), poison_pattern(block)))
            .flatten(),
        runs_through: rear_change.as_ref().is_some_and(|change| change.len() + 8 > rear.len()),
        rear: rear_change,
    }
}
