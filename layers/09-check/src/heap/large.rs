//! Blocks with a mapping of their own. A released one keeps its addresses for a while, and faults.

use alloc::collections::VecDeque;

use opnew_format::StackId;
use opnew_sys::pages::PAGE;
use rustix::mm::{self, MapFlags, ProtFlags};

use super::span::Span;
use super::store::STORE;
use super::{Block, Class, Slot, State, map};
use crate::shared::{Fresh, Shared};

const HELD_MAPPINGS: usize = 256;
const HELD_BYTES: usize = 1 << 30;

static HELD: Shared<Held> = Shared::new();

/// Released mappings, oldest first.
struct Held {
    spans: VecDeque<&'static Span>,
    bytes: usize,
}

impl Fresh for Held {
    const FRESH: Self = Self { spans: VecDeque::new(), bytes: 0 };
}

impl Held {
    fn is_too_full_for(&self, bytes: usize) -> bool {
        self.spans.len() == HELD_MAPPINGS || self.bytes + bytes > HELD_BYTES
    }

    fn unmap_oldest(&mut self) -> Option<()> {
        let span = self.spans.pop_front()?;
        let pages = span.pages();
        self.bytes -= pages.length;
        span.slots().for_each(Slot::vacate);
        map::assign(pages, None);
        // SAFETY: the block was released, and nothing finds the span any more.
        unsafe { pages.unmap() };
        STORE.lock().forget(span);
        Some(())
    }
}

/// Gives up the addresses of every released block. Returns whether there were any.
pub fn unmap_released() -> bool {
    let mut held = HELD.lock();
    core::iter::from_fn(|| held.unmap_oldest()).count() > 0
}

/// A zeroed slot that starts `front` bytes before a multiple of `align`, with `room` bytes from
/// that multiple on and a spare page on either side.
pub fn take(class: Class, front: usize, room: usize, align: usize) -> Option<Slot> {
    let lead = align.max(PAGE);
    let length = Some(room).filter(|&room| room <= Block::MAX_SIZE)?.checked_add(lead)? + 2 * PAGE;
    let map = || map::map_pages(length, align);
    let pages = map().or_else(|| unmap_released().then(map)?)?;
    let Some(span) = STORE.lock().describe(class) else {
        // SAFETY: mapped just above.
        unsafe { pages.unmap() };
        return None;
    };
    span.place(pages, lead - front);
    map::assign(pages, Some(span));
    span.slot_at(pages.start)
}

/// The size that a block could grow to where it is.
pub fn capacity(block: Block) -> usize {
    map::span_at(block.start()).map_or(0, |span| span.pages().end() - 2 * PAGE - block.start())
}

pub fn release(block: Block, freed: StackId) {
    let Some(span) = map::span_at(block.start()) else { return };
    let pages = span.pages();
    block.publish_released(State::Fenced, freed);
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
    // SAFETY: replaces the block's own pages. On failure they merely stay readable.
    let _ =
        unsafe { mm::mmap_anonymous(pages.start as _, pages.length, ProtFlags::empty(), flags) };

    let mut held = HELD.lock();
    while held.is_too_full_for(pages.length) && held.unmap_oldest().is_some() {}
    if held.spans.try_reserve(1).is_ok() {
        held.spans.push_back(span);
        held.bytes += pages.length;
    }
}
