//! Blocks that have a span to themselves.

use crate::block::Block;
use crate::class::may_be_left_protected;
use crate::map::GRANULE;
use crate::span::{Span, State};
use crate::store::{self, Fill, Store};
use crate::{cache, or_after_draining, separate};
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::pages::{HUGE_PAGE, PAGE, Pages};

/// From this size on, zero pages from the kernel beat writing zeros: the program may never touch
/// most of them.
const LAZY_ZERO: usize = 32 << 20;
/// From this size on, a block that moves frees its old pages as it goes, to keep the peak down.
const SHED_WHILE_MOVING: usize = 4 << 20;
/// From this size on, a block that moves is first asked how much of it the program has touched.
const MAY_BE_SPARSE: usize = 256 << 10;

#[inline(never)]
pub fn allocate(size: usize, align: usize, zeroed: bool) -> Option<&'static Span> {
    let (span, used) = take(size, align, if zeroed { Fill::Sparse } else { Fill::Unknown })?;
    span.set_count(size);
    span.may_be_protected.store(may_be_left_protected(size, align), Relaxed);
    if zeroed {
        // SAFETY: the block is new.
        unsafe { zero(Pages { start: span.start(), length: used }, size) };
    }
    Some(span)
}

/// A span, and how many of its leading bytes may be other than zero.
fn take(size: usize, align: usize, fill: Fill) -> Option<(&'static Span, usize)> {
    let cached = cache::take_span(size, align).map(|span| (span, span.length()));
    cached.or_else(|| or_after_draining(move || Store::take_block(size, align, fill)))
}

#[inline(never)]
pub fn release(span: &'static Span) {
    if let Some(shelf) = span.shelf() {
        separate::disown(span, shelf);
    }
    let is_cacheable = span.state() == State::Large && !span.may_be_protected.load(Relaxed);
    if is_cacheable { cache::give_span(span) } else { Store::give(span) }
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
    if span.may_be_protected.load(Relaxed) && size < span.count() {
        let kept = size.next_multiple_of(GRANULE).min(span.length());
        Pages::between(span.start() + kept, span.end()).reset_attributes();
    }
    if grows_within_span || Store::resize_block(span, size).is_some() || size <= span.length() {
        span.set_count(size);
        return Block(span.start()).pointer();
    }
    let is_sparse =
        span.length() >= MAY_BE_SPARSE && span.pages().resident_bytes() < Some(span.count() / 2);
    let fill = if is_sparse { Fill::Sparse } else { Fill::Dense };
    let roomy = store::roomy(span.length(), size);
    let (new, used) = take(roomy, 1, fill).or_else(|| take(size, 1, fill))?;
    new.set_count(size);
    span.unprotect();
    // SAFETY: the new block is longer than the old, and the caller gives that up.
    unsafe { if is_sparse { move_sparse(span, new, used) } else { move_dense(span, new, used) } }
    Store::give(span);
    Block(new.start()).pointer()
}

/// # Safety
/// The caller owns both blocks, and `old` is not needed again. `new` is longer, and zero past `used`.
unsafe fn move_dense(old: &Span, new: &Span, used: usize) {
    let sheds = old.length() >= SHED_WHILE_MOVING
        && (old.state() == State::Mapped || used < old.length() / 2)
        && Store::lock().is_at_peak();
    if !sheds && used < old.length() {
        Pages::between(new.start() + used, new.start() + old.length()).populate();
    }
    let mut next = old.start();
    while next < old.end() {
        let end =
            if sheds { (next + 1).next_multiple_of(HUGE_PAGE).min(old.end()) } else { old.end() };
        let target = (new.start() + (next - old.start())) as *mut u8;
        // SAFETY: the caller's promise.
        unsafe {
            target.copy_from_nonoverlapping(next as *const u8, end - next);
            if sheds {
                Pages::between(next, end).discard();
            }
        }
        next = end;
    }
}

/// Copies only pages that hold something. All are read, since one that is absent may be in swap.
///
/// # Safety
/// As for [`move_dense`].
unsafe fn move_sparse(old: &Span, new: &Span, used: usize) {
    type Page = [u64; PAGE / 8];
    // SAFETY: the caller's promise.
    unsafe {
        Pages { start: new.start(), length: used.min(old.length()) }.discard();
        let pages = core::slice::from_raw_parts(old.start() as *const Page, old.length() / PAGE);
        for (index, page) in pages.iter().enumerate() {
            if page.iter().fold(0, |bits, word| bits | word) != 0 {
                (new.start() as *mut Page).add(index).copy_from_nonoverlapping(page, 1);
            }
        }
        // Or the pages that were only read would count as touched for their next user.
        old.pages().discard();
    }
}
