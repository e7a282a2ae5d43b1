//! The bytes around a live block, and in a released one.
//!
//! ```text
//! live      | front (16) | the program's bytes | rear (16 or more) |
//! released  | front (16) | poison, in whole 16-byte steps | rear   |
//! ```
//!
//! Against a guard page the front is absent, or the rear is short.

use core::arch::x86_64::{
    __m128i, _mm_and_si128, _mm_cmpeq_epi8, _mm_movemask_epi8, _mm_set1_epi8,
};
use core::ops::Range;

use opnew_abi::Form;

use super::{Block, PackedSlot, State, cookie};
use crate::memory::{WORD, is_readable};

pub const SIGNATURE: usize = 16;
/// No valid UTF-8 holds this byte, and no small integer.
const FILL: u8 = 0xfa;
const FILLED: u128 = u128::from_ne_bytes([FILL; 16]);
/// The rear of a roomy slot is signed only this far.
const LONGEST_REAR: usize = 256;
/// A large block that is not fenced, and a brief guest of the quarantine, is poisoned only this far.
const BRIEF_POISON: usize = 4096;
const POISON_MARKS: u64 = 0x8080_8080_8080_8080;
const POISON_HASH: u64 = 0x3f7f_7f7f_7f7f_0000;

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
    let end = block.slot_end();
    start..if block.slot.class().is_fine() { end } else { end.min(block.end() + LONGEST_REAR) }
}

#[inline(always)]
fn poisoned(block: Block) -> Range<usize> {
    to_poison(block, || block.is_held_briefly())
}

/// Never empty, and in whole 16-byte steps.
#[inline(always)]
fn to_poison(block: Block, is_brief: impl FnOnce() -> bool) -> Range<usize> {
    let class = block.slot.class();
    if class.is_fine() {
        // The same for every block of the class, which the branch predictor likes.
        return block.slot.start() + SIGNATURE..block.slot_end() - SIGNATURE;
    }
    let length =
        if class.is_large() || is_brief() { block.size().min(BRIEF_POISON) } else { block.size() };
    let end = (block.start() + length + 15) & !15;
    let start = block.start().min(block.slot_end() - 1) & !15;
    start..end.max(start + 16)
}

/// Each word of a released block holds a hash of its place. No such word is a valid address, so a
/// program that follows one faults with the block's name in a register. The two low bytes take up
/// the offset that it may have added. No byte is zero, or ASCII.
#[inline(always)]
fn poison_word(block: Block) -> u64 {
    (block.slot.start() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) & POISON_HASH | POISON_MARKS
}

/// The released block that `word` was read from.
pub fn source_of_poison(word: u64) -> Option<Block> {
    let is_poison = (word & !POISON_HASH) >> 16 == POISON_MARKS >> 16;
    let is_source = |block: &Block| block.is_released() && poison_word(*block) >> 16 == word >> 16;
    is_poison.then(|| super::blocks().find(is_source))?
}

/// Reads within a slot.
#[inline(always)]
pub(super) fn load<T>(address: usize) -> T {
    // SAFETY: callers stay inside a slot that is not fenced, and read only integers.
    unsafe { (address as *const T).read_unaligned() }
}

/// Writes within a slot.
#[inline(always)]
pub(super) fn store<T>(address: usize, value: T) {
    // SAFETY: callers stay inside a slot, and off the program's live bytes.
    unsafe { (address as *mut T).write_unaligned(value) }
}

/// Visits 16-byte pieces that cover `range`, of 16 bytes or more, and may overlap. Most ranges
/// take two, and no loop. Only one that `may_be_long` pays for a test before the unrolled loop.
#[inline(always)]
fn cover(range: Range<usize>, may_be_long: bool, mut visit: impl FnMut(usize)) {
    visit(range.start);
    visit(range.end - 16);
    let mut piece = range.start + 16;
    while may_be_long && piece + 64 < range.end {
        (0..4).for_each(|step| visit(piece + 16 * step));
        piece += 64;
    }
    while piece < range.end - 16 {
        visit(piece);
        piece += 16;
    }
}

/// Sixteen bytes in a vector register. A `u128` would take two of the others.
#[inline(always)]
fn vector(bytes: u128) -> __m128i {
    zerocopy::transmute!(bytes)
}

#[inline(always)]
fn fill(block: Block, range: Range<usize>, pattern: __m128i) {
    cover(range, !block.slot.class().is_fine(), |piece| store(piece, pattern));
}

#[inline(always)]
fn holds(block: Block, range: Range<usize>, pattern: __m128i) -> bool {
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        let mut same = _mm_set1_epi8(-1);
        cover(range, !block.slot.class().is_fine(), |piece| {
            same = _mm_and_si128(same, _mm_cmpeq_epi8(load(piece), pattern))
        });
        _mm_movemask_epi8(same) == 0xffff
    }
}

/// Only a block against a guard page can have less than a whole signature after it.
#[inline(always)]
fn is_short(rear: &Range<usize>, block: Block) -> bool {
    !block.slot.class().is_plain() && rear.len() < SIGNATURE
}

/// Also for a guard page that has been opened.
#[inline(always)]
pub fn sign_front(block: Block) {
    store(block.start() - SIGNATURE, front(block));
}

#[inline(always)]
pub fn sign(block: Block) {
    if has_front(block) {
        sign_front(block);
    }
    let rear = rear(block, block.end());
    if is_short(&rear, block) {
        rear.for_each(|byte| store(byte, FILL));
    } else {
        fill(block, rear, vector(FILLED));
    }
}

#[inline(always)]
fn is_signed(block: Block) -> bool {
    let rear = rear(block, block.end());
    let rear_holds = if is_short(&rear, block) {
        rear.into_iter().all(|byte| load::<u8>(byte) == FILL)
    } else {
        holds(block, rear, vector(FILLED))
    };
    rear_holds && (!has_front(block) || load::<u128>(block.start() - SIGNATURE) == front(block))
}

#[inline(always)]
fn poison_pattern(block: Block) -> u128 {
    let word = u128::from(poison_word(block));
    word << 64 | word
}

/// Returns whether an array cookie was left blank.
#[inline(always)]
pub fn poison(block: Block, is_brief: bool) -> bool {
    #[inline(always)]
    fn poison_all(block: Block, is_brief: bool) {
        fill(block, to_poison(block, || is_brief), vector(poison_pattern(block)));
    }
    #[cold]
    #[inline(never)]
    fn poison_array(block: Block, is_brief: bool) -> bool {
        cookie::blank_after(block, || poison_all(block, is_brief))
    }
    if cookie::is_possible(block) {
        return poison_array(block, is_brief);
    }
    poison_all(block, is_brief);
    false
}

#[inline(always)]
pub fn is_poisoned(block: Block) -> bool {
    holds(block, poisoned(block), vector(poison_pattern(block)))
        || is_poisoned_but_for_cookie(block.slot.pack())
}

#[cold]
fn is_poisoned_but_for_cookie(slot: PackedSlot) -> bool {
    let block = slot.unpack().block();
    let (range, poison) = (poisoned(block), poison_pattern(block));
    let cookie_end =
        (block.start() + block.align().max(2 * WORD)).next_multiple_of(16).min(range.end);
    let is_kept = |word| load::<u64>(word) == poison as u64 || cookie::is_blank(block, word);
    (range.start..cookie_end).step_by(WORD).all(is_kept)
        && (cookie_end == range.end || holds(block, cookie_end..range.end, vector(poison)))
}

/// Whether a live block shows no sign of a stray write.
#[inline(always)]
pub fn is_unharmed(block: Block) -> bool {
    is_out_of_sight(block) || is_signed(block)
}

/// Whether a block in any state shows no sign of a stray write.
pub fn is_intact(block: Block) -> bool {
    match block.state() {
        State::Live => is_unharmed(block),
        State::Poisoned => is_poisoned(block),
        State::Vacant | State::Fenced => true,
    }
}

/// Whether the program has protected the page that holds a block's rear.
#[inline(always)]
pub fn is_out_of_sight(block: Block) -> bool {
    !block.slot.class().is_fine()
        && (block.has_own_pages() || block.slot.class().is_large())
        && block.end() != block.slot_end()
        && !is_readable(block.end())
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
        let is_changed =
            |&byte: &usize| load::<u8>(byte) != expected(byte) && !cookie::is_blank(block, byte);
        let mut bytes = range.clone().filter(is_changed);
        bytes.next().map(|first| first..bytes.next_back().unwrap_or(first) + 1)
    };
    let front_end = if block.is_live() { block.start() } else { poisoned(block).start };
    let has_front = has_front(block) && front_end == block.start();
    let rear = rear(
        block,
        if block.is_live() { block.end() } else { poisoned(block).end.max(block.end()) },
    );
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
