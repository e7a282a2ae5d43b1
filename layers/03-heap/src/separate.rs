//! Heaps whose blocks share pages only with each other, and can all be released at once.

use crate::block::Block;
use crate::class::Class;
use crate::shelf::{Shelf, Shortage};
use crate::span::Span;
use crate::store::Store;
use crate::{large, lock, metadata, or_after_draining};
use core::ptr::NonNull;

/// Any thread may allocate from it, and [`crate::Owned::release`] takes its blocks like any other.
#[repr(transparent)]
pub struct SeparateHeap(NonNull<Shelf>);

impl SeparateHeap {
    pub fn new() -> Option<Self> {
        lock::arm_for_fork();
        let take = || metadata::take(size_of::<Shelf>());
        let take_with_room = || take().or_else(|| Store::lock().unmap_free_spans().then(take)?);
        let shelf = or_after_draining(take_with_room)?.cast::<Shelf>();
        // SAFETY: the piece is large enough, aligned to a cache line, and this heap's alone.
        unsafe { shelf.write(Shelf::new(true)) };
        Some(Self(shelf))
    }

    fn shelf(&self) -> &'static Shelf {
        // SAFETY: the shelf lasts until `destroy`, and so do the spans that name it.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn allocate(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let (shelf, Some(class)) = (self.shelf(), Class::aligned(size, align)) else {
            return self.allocate_large(size, align);
        };
        shelf.regular.allocate(class, shelf).or_else(|| {
            or_after_draining(move || {
                let mut block = [Block::NONE];
                shelf.take(class, &mut block, Shortage::AddSlabs);
                block[0].pointer()
            })
        })
    }

    #[inline(never)]
    fn allocate_large(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let span = large::allocate(size, align, false)?;
        let mut contents = self.shelf().lock();
        span.set_shelf(Some(self.shelf()));
        span.set_epoch(contents.epoch);
        contents.held.as_mut()?.push_back(span);
        contents.span_bytes += span.length();
        contents.lent_bytes += span.length();
        Block(span.start()).pointer()
    }

    /// # Safety
    /// No other thread is using the heap, and none of its blocks is used or released again.
    pub unsafe fn release_all(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.shelf().regular.forget_blocks() };
        self.shelf().lock().release_all();
    }

    /// The bytes in its live blocks, and in the pages that it holds.
    pub fn usage(&self) -> (usize, usize) {
        let contents = self.shelf().lock();
        (
            contents.lent_bytes.saturating_sub(self.shelf().regular.cached_bytes()),
            contents.span_bytes,
        )
    }

    /// # Safety
    /// As for [`SeparateHeap::release_all`].
    pub unsafe fn destroy(self) {
        // SAFETY: the caller's promise; after that, no span names the shelf.
        unsafe {
            self.release_all();
            self.shelf().regular.close();
            metadata::give(self.0.cast(), size_of::<Shelf>());
        }
    }
}

/// # Safety
/// `block` is a released block of `class`, in a slab of `shelf`.
#[inline(never)]
pub unsafe fn release(shelf: &Shelf, class: Class, block: Block) {
    // SAFETY: the caller's promise.
    if !unsafe { shelf.regular.release(class, block) } {
        Shelf::give(class, &mut [block]);
    }
}

/// Takes a large block off the list of the separate heap that it belongs to.
pub fn disown(span: &'static Span, shelf: &Shelf) {
    let mut contents = shelf.lock();
    if span.epoch() == contents.epoch {
        contents.held.iter_mut().for_each(|held| held.remove(span));
        contents.span_bytes -= span.length();
        contents.lent_bytes -= span.length();
    }
    span.set_shelf(None);
}
