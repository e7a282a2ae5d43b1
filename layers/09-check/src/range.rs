//! Checks the ranges that are given to `memcpy` and the string functions.

use core::mem::offset_of;

use opnew_format::check::{Access, Call, Noticed};

use crate::heap::{self, Block};
use crate::memory::{WORD, bytes_at};
use crate::report::Report;

/// How many bytes from `address` on belong to the program. Memory outside the heap has no bound.
#[inline(always)]
pub fn room(address: usize) -> usize {
    match heap::find(address) {
        None => usize::MAX,
        Some(block) if block.is_live() && address >= block.start() => {
            block.end().saturating_sub(address)
        }
        Some(_) => 0,
    }
}

/// Whether `length` bytes from `address` belong to the program.
#[inline(always)]
pub fn fits(address: usize, length: usize) -> bool {
    length <= room(address)
}

/// Reports a range that leaves its block. Returns how much of it may be accessed: a write is cut
/// short where it would reach another block.
#[inline(always)]
pub fn check(address: usize, length: usize, access: Access, call: &'static Call) -> usize {
    if fits(address, length) { length } else { report(address, length, access, call) }
}

/// Checks each range of a list of `iovec`s. A list that cannot be read is the kernel's to refuse.
pub fn check_vectors(list: usize, count: usize, access: Access, call: &'static Call) {
    let count = if count <= libc::UIO_MAXIOV as usize { count } else { 0 };
    let words = bytes_at(list, count * size_of::<libc::iovec>()).as_chunks::<WORD>().0;
    for vector in words.as_chunks::<2>().0 {
        let [address, length] = vector.map(usize::from_ne_bytes);
        check(address, length, access, call);
    }
}

/// Like [`check_vectors`], for those of a `msghdr`.
pub fn check_message(message: usize, access: Access, call: &'static Call) {
    let words =
        bytes_at(message.wrapping_add(offset_of!(libc::msghdr, msg_iov)), 2 * WORD).as_chunks().0;
    if let &[list, count] = words {
        check_vectors(usize::from_ne_bytes(list), usize::from_ne_bytes(count), access, call);
    }
}

#[cold]
fn report(address: usize, length: usize, access: Access, call: &'static Call) -> usize {
    let Some(block) = intended_block(address, length) else { return length };
    // After a bad write, reading it back is no news.
    if access == Access::Write || !block.is_excused() {
        let is_inside = block.is_live() && block.bytes().contains(&address);
        let first_bad = if is_inside { block.end() } else { address };
        let mut report =
            Report::of_access(block, first_bad, access, Noticed::InTheAct, opnew_record::capture());
        (report.finding.call, report.finding.length) = (*call, length as u64);
        report.send();
    }
    if access == Access::Write || !block.slot.class().is_plain() {
        block.excuse();
    }
    let is_confined = access == Access::Write && address >= block.slot.start();
    match block.slot_end().checked_sub(address) {
        Some(rest) if is_confined => length.min(rest),
        _ if access == Access::Write => 0,
        _ => length,
    }
}

/// The block that the range was meant to lie in: the nearest to its start, or the live one that it
/// runs into from outside.
fn intended_block(address: usize, length: usize) -> Option<Block> {
    let here = heap::find(address)?;
    if here.is_used() && here.bytes().contains(&address) {
        return Some(here);
    }
    let last = address.saturating_add(length - 1);
    let entered = heap::find(last).filter(|block| {
        block.is_live() && block.start() > address && block.bytes().contains(&last)
    });
    let starts_at_end = here.is_live() && address == here.end();
    entered.filter(|_| !starts_at_end).or_else(|| here.is_used().then(|| heap::nearest(address))?)
}
