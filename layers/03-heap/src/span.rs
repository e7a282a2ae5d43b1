//! The record of one run of pages.

use crate::class::{Class, MAX_SLAB_BLOCKS};
use crate::map::{self, GRANULE};
use crate::shelf::Shelf;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use opnew_sys::pages::Pages;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    /// The record describes nothing.
    Retired,
    /// Free, and perhaps resident.
    Dirty,
    /// Free and mapped, but zero and not resident. Never advised to be huge.
    Clean,
    /// Addresses to grow into. Neither mapped nor reserved.
    Vacant,
    Slab,
    /// One block.
    Large,
    /// One block that is a mapping of its own, aligned only to a page.
    Mapped,
}

impl State {
    pub const FREE: [Self; 3] = [Self::Dirty, Self::Clean, Self::Vacant];
}

/// The store's lock guards `start`, `length` and `state`. The rest belongs to whoever has the
/// span on a list. Fields are atomic only because a stale map entry may lead a reader here.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Span {
    start: AtomicUsize,
    length: AtomicUsize,
    state: AtomicU8,
    class: AtomicU8,
    /// Only ever set for a large block.
    pub(crate) may_be_protected: AtomicBool,
    /// Its list's count of forgettings when it joined; see [`crate::lock`].
    epoch: AtomicU32,
    /// A slab's free blocks, or the bytes that a large block was last resized to.
    count: AtomicUsize,
    shelf: AtomicPtr<Shelf>,
    pub(crate) next: AtomicPtr<Span>,
    pub(crate) previous: AtomicPtr<Span>,
    /// A slab's free blocks, one bit each.
    pub(crate) free: [AtomicU64; MAX_SLAB_BLOCKS / 64],
}

impl Span {
    /// The slab that `address` lies in.
    #[inline]
    pub fn slab_at(address: usize) -> Option<&'static Self> {
        map::span(address).filter(|span| {
            span.state() == State::Slab && address.wrapping_sub(span.start()) < span.length()
        })
    }

    /// The large or mapped block that starts at `address`.
    pub fn block_at(address: usize) -> Option<&'static Self> {
        map::span(address.checked_next_multiple_of(GRANULE)?).filter(|span| {
            matches!(span.state(), State::Large | State::Mapped) && span.start() == address
        })
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.start.load(Relaxed)
    }

    #[inline]
    pub fn length(&self) -> usize {
        self.length.load(Relaxed)
    }

    pub fn end(&self) -> usize {
        self.pages().end()
    }

    pub fn pages(&self) -> Pages {
        Pages { start: self.start(), length: self.length() }
    }

    /// Makes a block's pages ordinary again, if the program may have left them otherwise.
    #[inline]
    pub fn unprotect(&self) {
        if self.may_be_protected.load(Relaxed) {
            self.may_be_protected.store(false, Relaxed);
            self.pages().reset_attributes();
        }
    }

    pub fn set_pages(&self, pages: Pages) {
        self.start.store(pages.start, Relaxed);
        self.length.store(pages.length, Relaxed);
    }

    #[inline]
    pub fn state(&self) -> State {
        // SAFETY: only `set_state` writes the field, and zero is `Retired`.
        unsafe { core::mem::transmute::<u8, State>(self.state.load(Relaxed)) }
    }

    pub fn set_state(&self, state: State) {
        self.state.store(state as u8, Relaxed);
    }

    #[inline]
    pub fn class(&self) -> Option<Class> {
        Class::from_index(self.class.load(Relaxed))
    }

    pub fn set_class(&self, class: Class) {
        self.class.store(class.index() as u8, Relaxed);
    }

    #[inline]
    pub fn epoch(&self) -> u32 {
        self.epoch.load(Relaxed)
    }

    pub fn set_epoch(&self, epoch: u32) {
        self.epoch.store(epoch, Relaxed);
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    #[inline]
    pub fn set_count(&self, count: usize) {
        self.count.store(count, Relaxed);
    }

    #[inline]
    pub fn shelf(&self) -> Option<&'static Shelf> {
        // SAFETY: shelves are static or in metadata memory, which is never unmapped.
        unsafe { self.shelf.load(Relaxed).as_ref() }
    }

    pub fn set_shelf(&self, shelf: Option<&'static Shelf>) {
        self.shelf.store(shelf.map_or(ptr::null(), ptr::from_ref).cast_mut(), Relaxed);
    }
}
