//! The count that `new[]` keeps in front of objects that have destructors.
//!
//! A second `delete[]` runs that many destructors before the checker hears of it. So a released
//! array holds a blank there, in place of poison.

use opnew_abi::Form;

use super::Block;
use super::signature::{load, store};
use crate::memory::WORD;

/// A cookie is a word, or as long as the elements' alignment if that is more.
#[inline(always)]
pub fn lengths(align: usize) -> [usize; 3] {
    [WORD, 2 * WORD, align]
}

/// Whether the block may start with a cookie of this length.
#[inline(always)]
pub fn fits(block: Block, length: usize) -> bool {
    block.has_form(Form::NewArray)
        && (WORD..=block.size()).contains(&length)
        && lengths(block.align()).contains(&length)
}

/// Whether `count` elements could fill the block after a cookie of this length.
#[inline(always)]
pub fn is_count(block: Block, length: usize, count: usize) -> bool {
    let bytes = block.size() - length;
    count <= bytes && bytes.is_multiple_of(count) && (bytes == 0) == (count == 0)
}

/// A count for which no destructor runs. Any block that ends in a zero word looks like an empty
/// array, and zero there would hide a later write of zero. Times an even size, 2^63 is zero too.
#[inline(always)]
fn blank(block: Block, length: usize) -> usize {
    if length == block.size() { 1 << 63 } else { 0 }
}

/// A quick test that most blocks fail. A small slot has room for two words, whatever its block.
#[inline(always)]
pub fn is_possible(block: Block) -> bool {
    let word = |index: usize| load::<usize>(block.start() + index * WORD);
    block.has_form(Form::NewArray)
        && (!block.slot.class().is_fine()
            || !block.has_align(0)
            || word(0).min(word(1)) <= block.size())
}

/// Runs `poison`, and then blanks each word that looked like a count. Returns whether any did.
pub fn blank_after(block: Block, poison: impl FnOnce()) -> bool {
    let place = |length: usize| block.start() + length - WORD;
    let counts = lengths(block.align()).map(|length| {
        (fits(block, length) && is_count(block, length, load(place(length)))).then_some(length)
    });
    poison();
    counts.into_iter().flatten().for_each(|length| store(place(length), blank(block, length)));
    counts != [None; 3]
}

/// Whether the byte at `address` lies in a word that [`blank_after`] may have blanked, and that is
/// blank still.
pub fn is_blank(block: Block, address: usize) -> bool {
    let length = (address.wrapping_sub(block.start()) & !(WORD - 1)).wrapping_add(WORD);
    fits(block, length)
        && block.has_blank_cookie()
        && load::<usize>(block.start() + length - WORD) == blank(block, length)
}
