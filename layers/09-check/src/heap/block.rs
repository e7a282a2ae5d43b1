//! Slots, and what is known of the block in each.

use core::ops::Range;
use core::sync::atomic::Ordering::{self, Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64, compiler_fence};

use opnew_abi::{Form, Release, Request};
use opnew_format::StackId;
use opnew_sys::pages::PAGE;

use super::Class;
use super::signature::SIGNATURE;

/// All zero bytes describe a vacant slot.
pub(super) struct Record {
    header: AtomicU64,
    allocated: AtomicU32,
    /// Once released, the releasing stack and two flags. While live, the fork generation and a [`Mark`].
    history: AtomicU32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Never used, or in the middle of a change.
    Vacant,
    Live,
    /// Released and filled with poison.
    Poisoned,
    /// Released, and its pages fault.
    Fenced,
}

/// How far a leak scan has got with a live block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Unseen,
    Reachable,
    /// Lost, and no other lost block is known to lead to it.
    Root,
    /// Lost, with a root that leads to it.
    Kept,
}

// The header, from its lowest bit: state (2), form (3), alignment (5), excused (1), the block's
// offset in its slot (13), and its size (40).
const STATE_MASK: u64 = 3;
const FORM_SHIFT: u32 = 2;
const ALIGN_SHIFT: u32 = 5;
const EXCUSED: u64 = 1 << 10;
const OFFSET_SHIFT: u32 = 11;
const SIZE_SHIFT: u32 = 24;
const MARK_BITS: u32 = 2;
// No stack's number is this high.
const BLANK_COOKIE: u32 = 1 << 31;
const HELD_BRIEFLY: u32 = 1 << 30;

/// A place for one block.
#[derive(Clone, Copy)]
pub struct Slot {
    record: &'static Record,
    start: usize,
    class: Class,
}

/// A slot as it is kept in lists.
#[derive(Clone, Copy)]
pub struct PackedSlot {
    record: &'static Record,
    /// The start, shifted so that no leak scan takes it for a pointer, and the class.
    word: usize,
}

impl PackedSlot {
    #[inline(always)]
    pub fn unpack(self) -> Slot {
        self.unpack_as(Class::from_index(self.word as u8))
    }

    /// For a caller that knows the class, from which the optimiser learns it too.
    #[inline(always)]
    pub(super) fn unpack_as(self, class: Class) -> Slot {
        Slot::new(self.record, self.word >> 12 & !15, class)
    }
}

impl Slot {
    #[inline(always)]
    pub(super) fn new(record: &'static Record, start: usize, class: Class) -> Self {
        Self { record, start, class }
    }

    #[inline(always)]
    pub fn pack(self) -> PackedSlot {
        PackedSlot { record: self.record, word: self.start << 12 | self.class.index() }
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.start
    }

    #[inline(always)]
    pub fn class(self) -> Class {
        self.class
    }

    #[inline(always)]
    pub fn block(self) -> Block {
        Block { slot: self, header: self.record.header.load(Acquire) }
    }

    /// Hides the slot from a sweep that interrupts the changes which follow.
    #[inline(always)]
    pub fn vacate(self) {
        self.record.header.store(0, Relaxed);
        compiler_fence(SeqCst);
    }

    /// Starts to load what the slot's next use will need.
    #[inline(always)]
    pub fn prefetch(self) {
        for address in [&raw const *self.record as usize, self.start(), self.start() + 63] {
            opnew_sys::prefetch(address);
        }
    }
}

/// A slot, with its header as it was when it was read.
#[derive(Clone, Copy)]
pub struct Block {
    pub slot: Slot,
    header: u64,
}

#[inline(always)]
fn align_code(align: usize) -> u64 {
    u64::from((usize::BITS - align.leading_zeros()).min(31))
}

impl Block {
    pub const MAX_SIZE: usize = (1 << (64 - SIZE_SHIFT)) - 1;

    /// A live block at `start`, which others see once it is published.
    #[inline(always)]
    pub fn new(slot: Slot, start: usize, request: Request) -> Self {
        let header = State::Live as u64
            | (request.form as u64) << FORM_SHIFT
            | align_code(request.align) << ALIGN_SHIFT
            | (start.wrapping_sub(slot.start()) as u64) << OFFSET_SHIFT
            | (request.size as u64) << SIZE_SHIFT;
        Self { slot, header }
    }

    /// The block, if it is small, has no alignment of its own, and is just what `release` says. Most
    /// are. Saying so in one test lets the optimiser drop every other case from the code that follows.
    #[inline(always)]
    pub fn as_ordinary(self, address: usize, release: Release) -> Option<Self> {
        let size = if release.size == Release::UNSIZED { self.size() } else { release.size };
        let start = self.slot.start + SIGNATURE;
        let ordinary = Self::new(self.slot, start, Request::new(size, release.form));
        let is_small = size < Class::FINE && self.slot.class.is_fine();
        (is_small && address == start && release.align == 0 && self.header == ordinary.header)
            .then_some(ordinary)
    }

    #[inline(always)]
    pub fn publish_live(self, allocated: StackId, generation: u32) {
        self.slot.record.allocated.store(allocated.get(), Relaxed);
        self.slot.record.history.store(generation << MARK_BITS, Relaxed);
        self.slot.record.header.store(self.header, Ordering::Release);
    }

    /// Makes a live block's slot vacant, unless another thread's release has come first.
    #[inline(always)]
    pub fn claim(self) -> bool {
        let vacate =
            |header| (header & STATE_MASK == State::Live as u64).then_some(header & !STATE_MASK);
        self.slot.record.header.try_update(SeqCst, Relaxed, vacate).is_ok()
    }

    #[inline(always)]
    pub fn publish_poisoned(self, freed: StackId, has_blank_cookie: bool, is_brief: bool) {
        let flags =
            (u32::from(has_blank_cookie) * BLANK_COOKIE) | (u32::from(is_brief) * HELD_BRIEFLY);
        self.publish_released(State::Poisoned, freed.get() | flags);
    }

    pub fn publish_fenced(self, freed: StackId) {
        self.publish_released(State::Fenced, freed.get());
    }

    #[inline(always)]
    fn publish_released(self, state: State, history: u32) {
        let header = self.header & !(STATE_MASK | EXCUSED) | state as u64;
        self.slot.record.history.store(history, Relaxed);
        self.slot.record.header.store(header, Ordering::Release);
    }

    #[inline(always)]
    pub fn state(self) -> State {
        match self.header & STATE_MASK {
            0 => State::Vacant,
            1 => State::Live,
            2 => State::Poisoned,
            _ => State::Fenced,
        }
    }

    #[inline(always)]
    pub fn is_live(self) -> bool {
        self.state() == State::Live
    }

    pub fn is_used(&self) -> bool {
        self.state() != State::Vacant
    }

    /// Whether the block starts a page and shares none, so that the program may protect all of it.
    #[inline(always)]
    pub fn has_own_pages(self) -> bool {
        self.align() >= PAGE
    }

    /// Whether what may be an array cookie holds a blank in place of poison.
    pub fn has_blank_cookie(self) -> bool {
        self.is_released() && self.history() & BLANK_COOKIE != 0
    }

    /// Whether a busy stack released it.
    pub fn is_held_briefly(self) -> bool {
        self.is_released() && self.history() & HELD_BRIEFLY != 0
    }

    pub fn is_released(self) -> bool {
        matches!(self.state(), State::Poisoned | State::Fenced)
    }

    #[inline(always)]
    pub fn has_form(self, form: Form) -> bool {
        self.header >> FORM_SHIFT & 7 == form as u64
    }

    pub fn form(self) -> Form {
        let forms = [Form::New, Form::NewArray, Form::Pool, Form::Region];
        forms.into_iter().find(|&form| self.has_form(form)).unwrap_or(Form::Malloc)
    }

    /// Whether `align`, or zero for none, is what was asked for.
    #[inline(always)]
    pub fn has_align(self, align: usize) -> bool {
        self.header >> ALIGN_SHIFT & 31 == align_code(align)
    }

    #[inline(always)]
    pub fn align(self) -> usize {
        1 << (self.header >> ALIGN_SHIFT & 31) >> 1
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        (self.header >> SIZE_SHIFT) as usize
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.slot.start() + (self.header >> OFFSET_SHIFT & 0x1fff) as usize
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.start() + self.size()
    }

    #[inline(always)]
    pub fn bytes(self) -> Range<usize> {
        self.start()..self.end()
    }

    #[inline(always)]
    pub fn slot_end(self) -> usize {
        match self.slot.class() {
            class if !class.is_large() => self.slot.start() + class.room(),
            Class::LARGE => (self.end() + SIGNATURE).next_multiple_of(PAGE),
            _ => self.end().max(self.start() + 1).next_multiple_of(PAGE),
        }
    }

    /// How far `address` lies outside the block.
    pub fn distance(self, address: usize) -> usize {
        self.start().saturating_sub(address).max((address + 1).saturating_sub(self.end()))
    }

    /// Whether damage to the block has been accounted for, and is not to be reported again.
    pub fn is_excused(self) -> bool {
        self.slot.block().header & EXCUSED != 0
    }

    pub fn excuse(self) {
        self.slot.record.header.fetch_or(EXCUSED, SeqCst);
    }

    pub fn allocated(self) -> StackId {
        StackId::from_raw(self.slot.record.allocated.load(Relaxed))
    }

    pub fn freed(self) -> StackId {
        if self.is_released() {
            StackId::from_raw(self.history() & !(BLANK_COOKIE | HELD_BRIEFLY))
        } else {
            StackId::NONE
        }
    }

    /// Whether a live block was allocated before this process was forked.
    pub fn is_inherited(self, generation: u32) -> bool {
        (self.history() ^ generation << MARK_BITS) >> MARK_BITS != 0
    }

    #[inline]
    pub fn mark(self) -> Mark {
        [Mark::Unseen, Mark::Reachable, Mark::Root, Mark::Kept][self.history() as usize & 3]
    }

    /// Only for a live block, while every other thread stands still.
    #[inline]
    pub fn set_mark(self, mark: Mark) {
        self.slot.record.history.store(self.history() & !3 | mark as u32, Relaxed);
    }

    #[inline]
    fn history(self) -> u32 {
        self.slot.record.history.load(Relaxed)
    }
}
