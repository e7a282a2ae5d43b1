//! The allocator. A small block travels through three levels:
//!
//! 1. `cache`: the calling thread's stack of free blocks for each size class. No lock.
//! 2. `shelf`: a thread's slabs, with a bit for each free block. One lock for a batch.
//! 3. `store`: runs of pages, joined when free and returned to the kernel. One lock for a slab.
//!
//! Blocks above 128 KiB come straight from the store. `map` leads from an address to its span.
#![cfg_attr(not(test), no_std)]

mod block;
mod cache;
mod class;
mod large;
mod list;
mod lock;
mod map;
mod metadata;
mod separate;
mod settings;
mod shelf;
mod shelves;
mod slab;
mod span;
mod store;
#[cfg(test)]
mod tests;
mod usage;

pub use block::stop_at_bad_release;
pub use cache::{Follower, add_follower, become_guest, follow, stop_watching_threads};
pub use lock::{Forget, OuterLock};
pub use separate::SeparateHeap;
pub use settings::{Gate, configure};
pub use usage::{Usage, purge, usage};

use block::Block;
use class::Class;
use core::ptr::NonNull;
use shelf::Shelf;
use span::Span;

/// A block that `realloc` grows to this size gets a span, where it can go on growing in place.
const GROWABLE_SIZE: usize = 32 << 10;

/// A block of at least `size` bytes, aligned to the power of two `align` and at least to 16.
#[inline(always)]
pub fn allocate(size: usize, align: usize) -> Option<NonNull<u8>> {
    match Class::aligned(size, align) {
        Some(class) => allocate_small(class),
        None => Block(large::allocate(size, align, false)?.start()).pointer(),
    }
}

/// As [`allocate`], with the first `size` bytes zero.
#[inline]
pub fn allocate_zeroed(size: usize, align: usize) -> Option<NonNull<u8>> {
    match Class::aligned(size, align) {
        Some(class) => {
            // SAFETY: the block is new, and holds `size` bytes.
            allocate_small(class).inspect(|block| unsafe { block.write_bytes(0, size) })
        }
        None => Block(large::allocate(size, align, true)?.start()).pointer(),
    }
}

#[inline(always)]
fn allocate_small(class: Class) -> Option<NonNull<u8>> {
    or_after_draining(move || cache::allocate(class))
}

/// What the program has just freed to make room may still be in its thread's cache.
#[inline(always)]
fn or_after_draining<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    #[cold]
    #[inline(never)]
    fn again<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
        cache::drain();
        attempt()
    }
    attempt().or_else(|| again(attempt))
}

/// A pointer of the program's that has turned out to lie in this heap.
#[derive(Clone, Copy)]
pub struct Owned {
    block: NonNull<u8>,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Cacheable(Class),
    SeparateSlab(Class, &'static Shelf),
    Large(&'static Span),
}

impl Owned {
    /// `None` if no live slab or large block is there. Any address is safe to ask about.
    #[inline(always)]
    pub fn find(block: NonNull<u8>) -> Option<Self> {
        let address = Block::of(block).0;
        let place = match map::class(address) {
            Some(class) => Place::Cacheable(class),
            None => Self::place_by_span(address)?,
        };
        Some(Self { block, place })
    }

    #[inline]
    fn place_by_span(address: usize) -> Option<Place> {
        match Span::slab_at(address) {
            Some(slab) => Some(Place::SeparateSlab(slab.class()?, slab.shelf()?)),
            None => Span::block_at(address).map(Place::Large),
        }
    }

    #[inline]
    pub fn usable_size(self) -> usize {
        match self.place {
            Place::Cacheable(class) | Place::SeparateSlab(class, _) => class.size(),
            Place::Large(span) => span.length(),
        }
    }

    /// # Safety
    /// The caller owns the block, and does not use it again.
    #[inline(always)]
    pub unsafe fn release(self) {
        let block = Block::of(self.block);
        match self.place {
            _ if !block.0.is_multiple_of(16) => stop_at_bad_release(block.0),
            // SAFETY: the caller's promise.
            Place::Cacheable(class) => unsafe { cache::release(class, block) },
            // SAFETY: the caller's promise.
            Place::SeparateSlab(class, shelf) => unsafe { separate::release(shelf, class, block) },
            Place::Large(span) => large::release(span),
        }
    }

    /// Overwrites the whole block with zeros.
    ///
    /// # Safety
    /// The caller owns the block.
    #[inline(always)]
    pub unsafe fn wipe(self) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.place {
                Place::Large(span) => {
                    span.unprotect();
                    large::zero(span.pages(), span.length())
                }
                _ => self.block.write_bytes(0, self.usable_size()),
            }
        }
    }

    /// `realloc`: the result is aligned only to 16. On `None` the block is unchanged.
    ///
    /// # Safety
    /// The caller owns the block, and on success uses only the result.
    #[inline]
    pub unsafe fn resize(self, size: usize) -> Option<NonNull<u8>> {
        let usable = self.usable_size();
        let new = match self.place {
            Place::Large(span) if size >= GROWABLE_SIZE && span.shelf().is_none() => {
                // SAFETY: the caller's promise.
                return unsafe { large::resize(span, size) };
            }
            _ if size <= usable && size + 16 > usable / 2 => return Some(self.block),
            _ if size <= usable => match allocate(size, 1) {
                None => return Some(self.block),
                smaller => smaller,
            },
            _ if size >= GROWABLE_SIZE => Block(large::allocate(size, 1, false)?.start()).pointer(),
            // With room to grow, a block that grows by small steps is copied only a few times.
            _ => allocate(size.max(usable + usable / 4), 1),
        }?;
        // SAFETY: both blocks hold that much, and the caller gives up the old one.
        unsafe {
            new.copy_from_nonoverlapping(self.block, usable.min(size));
            self.release();
        }
        Some(new)
    }
}

/// Whether `address` lies where only this heap has memory, in a live block or not.
pub fn is_heap_address(address: usize) -> bool {
    map::is_home(address)
}
