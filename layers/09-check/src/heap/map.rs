//! From any address to its span, without a lock.

use core::ops::Range;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use opnew_record::map_once;
use opnew_sys::pages::Pages;

use super::span::Span;
use super::{Block, Slot};

/// Spans start and end at multiples of this.
pub const GRANULE: usize = 1 << 16;
const LEAF_SPAN: usize = 1 << 32;
/// The kernel maps nothing higher unless it is asked to.
const ADDRESS_LIMIT: usize = 1 << 47;

type Leaf = [AtomicPtr<Span>; LEAF_SPAN / GRANULE];

static LEAVES: [AtomicPtr<Leaf>; ADDRESS_LIMIT / LEAF_SPAN] =
    [const { AtomicPtr::new(null_mut()) }; _];
static LOWEST: AtomicUsize = AtomicUsize::new(usize::MAX);
static HIGHEST: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
fn entry(address: usize) -> Option<&'static AtomicPtr<Span>> {
    // SAFETY: a leaf is never unmapped.
    let leaf = unsafe { LEAVES.get(address / LEAF_SPAN)?.load(Acquire).as_ref()? };
    Some(&leaf[address % LEAF_SPAN / GRANULE])
}

#[inline(always)]
pub(super) fn span_at(address: usize) -> Option<&'static Span> {
    // SAFETY: entries are null or static spans.
    unsafe { entry(address)?.load(Acquire).as_ref() }
}

#[inline(always)]
pub fn slot_at(address: usize) -> Option<Slot> {
    span_at(address)?.slot_at(address)
}

/// The block in the slot that holds `address`, in whatever state.
#[inline(always)]
pub fn find(address: usize) -> Option<Block> {
    slot_at(address).map(Slot::block)
}

/// The live or released block nearest to `address`, of those in its slot and the two beside it.
pub fn nearest(address: usize) -> Option<Block> {
    let span = span_at(address)?;
    let slot = span.slot_at(address)?;
    let stride = span.class.stride();
    let slots = [slot.start(), slot.start() - stride, slot.start() + stride]
        .map(|start| span.slot_at(start));
    let used = slots.into_iter().flatten().map(Slot::block).filter(Block::is_used);
    used.min_by_key(|block| block.distance(address))
}

/// Whether `address` is in the heap or in the checker's tables.
pub fn is_own(address: usize) -> bool {
    span_at(address).is_some()
}

/// A range that holds every block.
pub fn extent() -> Range<usize> {
    LOWEST.load(Relaxed)..HIGHEST.load(Relaxed)
}

/// The block of every slot, in address order.
pub fn blocks() -> impl Iterator<Item = Block> {
    let starting_at = |address| span_at(address).filter(|span| span.pages().start == address);
    let Range { start, end } = extent();
    // A program may have reserved terabytes between two parts of the heap.
    let leaves = (start / LEAF_SPAN..end.div_ceil(LEAF_SPAN))
        .map(|leaf| leaf * LEAF_SPAN)
        .filter(|&first| entry(first).is_some());
    let granules = leaves
        .flat_map(move |first| (start.max(first)..end.min(first + LEAF_SPAN)).step_by(GRANULE));
    granules.filter_map(starting_at).flat_map(Span::slots).map(Slot::block)
}

/// Maps whole granules that [`assign`] can be used on.
pub(super) fn map_pages(length: usize, align: usize) -> Option<Pages> {
    let pages = Pages::map_aligned(length.checked_next_multiple_of(GRANULE)?, align.max(GRANULE))?;
    let mut leaves = LEAVES[pages.start / LEAF_SPAN..=(pages.end() - 1) / LEAF_SPAN].iter();
    if !leaves.all(|leaf| map_once(leaf, size_of::<Leaf>(), drop).is_some()) {
        // SAFETY: mapped just above.
        unsafe { pages.unmap() };
        return None;
    }
    LOWEST.fetch_min(pages.start, Relaxed);
    HIGHEST.fetch_max(pages.end(), Relaxed);
    Some(pages)
}

pub(super) fn assign(pages: Pages, span: Option<&'static Span>) {
    let span = span.map_or(null_mut(), |span| core::ptr::from_ref(span).cast_mut());
    for entry in (pages.start..pages.end()).step_by(GRANULE).filter_map(entry) {
        entry.store(span, Release);
    }
}
