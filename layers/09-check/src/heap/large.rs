//! Blocks with a mapping of their own. A released one is fenced: it keeps its addresses for a
//! while, and faults. Or it is kept whole for the next, which spares the page faults.

use alloc::collections::VecDeque;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use opnew_format::StackId;
use opnew_sys::pages::{PAGE, Pages};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::span::Span;
use super::store::STORE;
use super::{Block, Class, Slot, fence, map, signature};
use crate::shared::{Fresh, Lock, Shared};

/// glibc, too, maps anything bigger afresh.
const LARGEST_KEPT: usize = 32 << 20;

/// `ulimit -v`, as it was when the latest block was mapped or fenced. Reuse takes no system call.
static ADDRESS_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static HELD: Shared<Held> = Shared::new(Lock::HeldMappings);

struct Held {
    fenced: Queue<256, { 1 << 30 }>,
    kept: Queue<32, { 2 * LARGEST_KEPT }>,
}

impl Fresh for Held {
    const FRESH: Self = Self { fenced: Queue::EMPTY, kept: Queue::EMPTY };
}

/// Released mappings, oldest first.
struct Queue<const MAPPINGS: usize, const BYTES: usize> {
    spans: VecDeque<&'static Span>,
    bytes: usize,
}

impl<const MAPPINGS: usize, const BYTES: usize> Queue<MAPPINGS, BYTES> {
    const EMPTY: Self = Self { spans: VecDeque::new(), bytes: 0 };

    fn push(&mut self, span: &'static Span) {
        // Under `ulimit -v` the program needs the addresses for its own mappings.
        let limit = BYTES.min(ADDRESS_LIMIT.load(Relaxed) / 16);
        let length = span.pages().length;
        while (self.spans.len() == MAPPINGS || self.bytes + length > limit)
            && self.unmap_oldest().is_some()
        {}
        if self.spans.try_reserve(1).is_ok() {
            self.spans.push_back(span);
            self.bytes += length;
        }
    }

    fn remove(&mut self, index: usize) -> Option<&'static Span> {
        self.spans.remove(index).inspect(|span| self.bytes -= span.pages().length)
    }

    /// A damaged block stays mapped, for the damage to be found.
    fn unmap_oldest(&mut self) -> Option<()> {
        let span = self.remove(0)?;
        if span.slots().all(|slot| signature::is_intact(slot.block())) {
            span.slots().for_each(Slot::vacate);
            map::assign(span.pages(), None);
            // SAFETY: the block was released, and nothing finds the span any more.
            unsafe { span.pages().unmap() };
            STORE.lock().forget(span);
        }
        Some(())
    }
}

/// Gives up the addresses of every released block. Returns whether there were any.
pub fn unmap_released() -> bool {
    let mut held = HELD.lock();
    core::iter::from_fn(|| held.fenced.unmap_oldest().or_else(|| held.kept.unmap_oldest())).count()
        > 0
}

/// A slot that starts `front` bytes before a multiple of `align`, with `room` bytes from that
/// multiple on. On either side is a spare page, and beyond that a border. Its pages are zero if it
/// is vacant.
pub fn take(class: Class, front: usize, room: usize, align: usize) -> Option<Slot> {
    let lead = align.max(2 * PAGE);
    let length = Some(room).filter(|&room| room <= Block::MAX_SIZE)?.checked_add(lead)? + 2 * PAGE;
    if class == Class::LARGE
        && align < PAGE
        && let Some(span) = take_kept(length)
    {
        return span.slots().next();
    }
    read_address_limit();
    let map = || map::map_pages(length, align);
    let pages = map().or_else(|| unmap_released().then(map)?)?;
    let Some(span) = STORE.lock().describe(class) else {
        // SAFETY: mapped just above.
        unsafe { pages.unmap() };
        return None;
    };
    for border in borders(pages) {
        // SAFETY: mapped just above, and outside the slot.
        unsafe { fence::raise_border(border) };
    }
    span.place(pages, lead - front);
    map::assign(pages, Some(span));
    span.slots().next()
}

fn read_address_limit() {
    let limit = getrlimit(Resource::As).current;
    ADDRESS_LIMIT.store(limit.map_or(usize::MAX, |bytes| bytes as usize), Relaxed);
}

fn borders(pages: Pages) -> [usize; 2] {
    [pages.start, pages.end() - PAGE]
}

/// Whether `page` is the first or the last of a large block's mapping, which no access may pass.
pub fn is_border(page: usize) -> bool {
    map::span_at(page)
        .is_some_and(|span| span.class.is_large() && borders(span.pages()).contains(&page))
}

fn take_kept(length: usize) -> Option<&'static Span> {
    let kept = &mut HELD.lock().kept;
    kept.remove(
        kept.spans.iter().position(|span| (length..2 * length).contains(&span.pages().length))?,
    )
}

/// The size that a block could grow to where it is.
pub fn capacity(block: Block) -> usize {
    map::span_at(block.start()).map_or(0, |span| span.pages().end() - 2 * PAGE - block.start())
}

pub fn can_be_kept(block: Block) -> bool {
    block.slot.class() == Class::LARGE && block.align() < PAGE && block.size() <= LARGEST_KEPT
}

/// Takes a poisoned block that [`can_be_kept`].
pub fn keep(block: Block) {
    if let Some(span) = map::span_at(block.start()) {
        HELD.lock().kept.push(span);
    }
}

pub fn fence(block: Block, freed: StackId) {
    let Some(span) = map::span_at(block.start()) else { return };
    let pages = span.pages();
    block.publish_fenced(freed);
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
    // SAFETY: replaces the block's own pages. On failure they merely stay readable.
    let _ =
        unsafe { mm::mmap_anonymous(pages.start as _, pages.length, ProtFlags::empty(), flags) };
    read_address_limit();
    HELD.lock().fenced.push(span);
}
