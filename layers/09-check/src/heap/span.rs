//! A run of pages that is cut into slots of one class.

use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use opnew_sys::pages::Pages;

use super::block::Record;
use super::private::Private;
use super::{Class, Slot};

/// Division by the stride is a multiplication and this shift. It is exact while the offset times
/// the stride is under 2^42, and a span that holds several slots is at most 2^20 bytes.
const RECIPROCAL_SHIFT: u32 = 42;

/// A description is never freed and never changes class, but it may move to other pages.
#[repr(C, align(64))]
pub(super) struct Span {
    /// The first slot.
    first: AtomicUsize,
    stride: usize,
    reciprocal: usize,
    records: &'static [Record],
    pub class: Class,
    start: AtomicUsize,
    length: AtomicUsize,
    // Only the holder of the store's lock uses the rest.
    /// A bit for each slot that is in no thread's hands.
    stocked: &'static [AtomicU64],
    /// The store's epoch, while the span is on its list of spans with stock.
    pub listed: AtomicU32,
    next: AtomicPtr<Span>,
}

/// Stands for the checker's pages that hold no slots.
pub(super) static NO_SLOTS: Span = Span::describe(Class::LARGE, 0, &[], &[]);

impl Span {
    const fn describe(
        class: Class,
        stride: usize,
        records: &'static [Record],
        stocked: &'static [AtomicU64],
    ) -> Self {
        Self {
            start: AtomicUsize::new(0),
            first: AtomicUsize::new(0),
            stride,
            reciprocal: if stride == 0 { 0 } else { (1usize << RECIPROCAL_SHIFT).div_ceil(stride) },
            records,
            class,
            length: AtomicUsize::new(0),
            stocked,
            listed: AtomicU32::new(0),
            next: AtomicPtr::new(core::ptr::null_mut()),
        }
    }

    pub fn new(class: Class, memory: &mut Private) -> Option<&'static Self> {
        let (stride, count) = if class.is_large() {
            (0, 1)
        } else {
            (class.stride(), (class.span_length() - 2 * class.margin()) / class.stride())
        };
        // SAFETY: both are made of atomic integers.
        let (records, stocked) =
            unsafe { (memory.zeroed(count)?, memory.zeroed(count.div_ceil(64))?) };
        memory.keep(Self::describe(class, stride, records, stocked))
    }

    /// Moves a span whose slots are all vacant to `pages`, with every slot in stock.
    pub fn place(&self, pages: Pages, lead: usize) {
        self.start.store(pages.start, Relaxed);
        self.length.store(pages.length, Relaxed);
        self.first.store(pages.start + lead, Relaxed);
        for (word, bits) in self.stocked.iter().enumerate() {
            bits.store(u64::MAX >> (64 * (word + 1)).saturating_sub(self.records.len()), Relaxed);
        }
    }

    pub fn pages(&self) -> Pages {
        Pages { start: self.start.load(Relaxed), length: self.length.load(Relaxed) }
    }

    #[inline(always)]
    fn index_of(&self, offset: usize) -> usize {
        offset.wrapping_mul(self.reciprocal) >> RECIPROCAL_SHIFT
    }

    #[inline(always)]
    fn slot(&self, first: usize, index: usize) -> Option<Slot> {
        Some(Slot::new(self.records.get(index)?, first + index * self.stride, self.class))
    }

    /// The slot that holds `address`. The margins count towards the first and the last.
    #[inline(always)]
    pub fn slot_at(&self, address: usize) -> Option<Slot> {
        let first = self.first.load(Relaxed);
        // Below the first slot the index wraps to a high one, unless the span has only one.
        if let Some(slot) = self.slot(first, self.index_of(address.wrapping_sub(first))) {
            return Some(slot);
        }
        core::hint::cold_path();
        self.slot(first, if address < first { 0 } else { self.records.len().checked_sub(1)? })
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let first = self.first.load(Relaxed);
        (0..).map_while(move |index| self.slot(first, index))
    }

    /// Hands over the lowest slots in stock, at most `wanted`. Returns how many there were.
    #[inline(always)]
    pub fn take(&self, wanted: usize, receive: &mut impl FnMut(Slot)) -> usize {
        let first = self.first.load(Relaxed);
        let mut taken = 0;
        for (word, stocked) in self.stocked.iter().enumerate() {
            let mut bits = stocked.load(Relaxed);
            while bits != 0 && taken < wanted {
                self.slot(first, 64 * word + bits.trailing_zeros() as usize)
                    .into_iter()
                    .for_each(&mut *receive);
                bits &= bits - 1;
                taken += 1;
            }
            stocked.store(bits, Relaxed);
            if taken == wanted {
                break;
            }
        }
        taken
    }

    pub fn restock(&self, slot: Slot) {
        let index = self.index_of(slot.start() - self.first.load(Relaxed));
        let bits = &self.stocked[index / 64];
        bits.store(bits.load(Relaxed) | 1 << (index % 64), Relaxed);
    }

    pub fn is_fully_stocked(&self) -> bool {
        self.stocked.iter().map(|bits| bits.load(Relaxed).count_ones() as usize).sum::<usize>()
            == self.records.len()
    }
}

/// A stack of spans. A span is on at most one.
#[derive(Clone, Copy)]
pub(super) struct SpanList(Option<&'static Span>);

impl SpanList {
    pub const EMPTY: Self = Self(None);

    pub fn top(self) -> Option<&'static Span> {
        self.0
    }

    pub fn push(&mut self, span: &'static Span) {
        let below = self.0.replace(span).map_or(core::ptr::null(), core::ptr::from_ref);
        span.next.store(below.cast_mut(), Relaxed);
    }

    pub fn pop(&mut self) -> Option<&'static Span> {
        let top = self.0?;
        // SAFETY: `push` stored null or a static span.
        self.0 = unsafe { top.next.load(Relaxed).as_ref() };
        Some(top)
    }
}
