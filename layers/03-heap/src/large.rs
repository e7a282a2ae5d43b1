//! Blocks that have a span to themselves.

use crate::block::Block;
use crate::span::{Span, State};
use crate::store::{self, Fill, Store};
use crate::{cache, separate};
use core::ptr::NonNull;
use opnew_sys::pages::{HUGE_PAGE, Pages};

/// From this size on, zero pages from the kernel beat writing zeros: the program may never touch
/// most of them.
const LAZY_ZERO: usize = 32 << 20;
/// From this size on, a block that moves frees its old pages as it goes, to keep the peak down.
const SHED_WHILE_MOVING: usize = 4 << 20;

#[inline(never)]
pub fn allocate(size: usize, align: usize, zeroed: bool) -> Option<&'static Span> {
    let (span, used) = take(size, align, if zeroed { Fill::Sparse } else { Fill::Unknown })?;
    span.set_count(size);
    if zeroed {
        // SAFETY: the block is new.
        unsafe { zero(Pages { start: span.start(), length: used }, size) };
    }
    Some(span)
}

/// A span, and how many of its leading bytes may be other than zero.
fn take(size: usize, align: usize, fill: Fill) -> Option<(&'static Span, usize)> {
    let cached = cache::take_span(size, align).map(|span| (span, span.length()));
    cached.or_else(|| Store::take_block(size, align, fill))
}

#[inline(never)]
pub fn release(span: &'static Span) {
    if let Some(shelf) = span.shelf() {
        separate::disown(span, shelf);
    }
    if span.state() == State::Large { cache::give_span(span) } else { Store::give(span) }
}

/// Zeroes the first `size` bytes of `pages`, at least.
///
/// # Safety
/// The pages are part of a block that the caller owns.
pub unsafe fn zero(pages: Pages, size: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if pages.length >= LAZY_ZERO {
            pages.discard();
        } else {
            (pages.start as *mut u8).write_bytes(0, pages.length.min(size));
        }
    }
}

/// Resizes a block that stays large.
///
/// # Safety
/// The caller owns the block.
pub unsafe fn resize(span: &'static Span, size: usize) -> Option<NonNull<u8>> {
    let grows_within_span = (span.count()..=span.length()).contains(&size);
    if grows_within_span || Store::resize_block(span, size).is_some() || size <= span.length() {
        span.set_count(size);
        return Block(span.start()).pointer();
    }
    let roomy = store::roomy(span.length(), size);
    let (new, used) = take(roomy, 1, Fill::Dense).or_else(|| take(size, 1, Fill::Dense))?;
    new.set_count(size);
    let sheds = span.length() >= SHED_WHILE_MOVING
        && (span.state() == State::Mapped || used < span.length() / 2)
        && Store::lock().is_at_peak();
    if !sheds && used < span.length() {
        Pages::between(new.start() + used, new.start() + span.length()).populate();
    }
    let mut next = span.start();
    while next < span.end() {
        let end =
            if sheds { (next + 1).next_multiple_of(HUGE_PAGE).min(span.end()) } else { span.end() };
        let target = (new.start() + (next - span.start())) as *mut u8;
        // SAFETY: the new block is longer than the old, whose copied part is not needed again.
        unsafe {
            target.copy_from_nonoverlapping(next as *const u8, end - next);
            if sheds {
                Pages::between(next, end).discard();
            }
        }
        next = end;
    }
    Store::give(span);
    Block(new.start()).pointer()
}
