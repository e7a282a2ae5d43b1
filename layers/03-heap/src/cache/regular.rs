//! A separate heap's cache, for the first thread that uses that heap much. Others take its lock.

use super::room::Room;
use super::{Cache, Source, Sweep, lodging};
use crate::block::Block;
use crate::class::Class;
use crate::metadata;
use crate::shelf::Shelf;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

/// A heap with fewer blocks than this is cheaper without a cache.
const WARM_UP: usize = 128;

pub struct Regular {
    /// The allocations so far, up to `WARM_UP`, and then the thread that made the last of them.
    thread: AtomicUsize,
    room: AtomicPtr<Room>,
}

impl Regular {
    pub const fn new() -> Self {
        Self { thread: AtomicUsize::new(0), room: AtomicPtr::new(ptr::null_mut()) }
    }

    #[inline]
    fn room(&self) -> Option<&Room> {
        // SAFETY: the room lasts until `close`.
        unsafe { self.room.load(Acquire).as_ref() }
    }

    /// # Safety
    /// No other thread is using the cache.
    #[inline]
    unsafe fn with_cache<T>(&self, work: impl FnOnce(&mut Cache) -> T) -> Option<T> {
        // SAFETY: the caller's promise, and the room was furnished before it was stored.
        Some(unsafe { self.room()?.with_cache(work) })
    }

    #[inline]
    fn is_caller(&self) -> bool {
        self.thread.load(Relaxed) == lodging::this_thread()
    }

    /// `None` if the calling thread has no cache here, or memory has run out.
    #[inline]
    pub fn allocate(&self, class: Class, shelf: &'static Shelf) -> Option<NonNull<u8>> {
        if !self.is_caller() {
            self.count_call(shelf);
            return None;
        }
        // SAFETY: the cache is this thread's.
        unsafe { self.with_cache(|cache| cache.allocate(class)) }?
    }

    /// False if the calling thread has no cache here.
    ///
    /// # Safety
    /// `block` is a released block of `class`, from this heap.
    #[inline]
    pub unsafe fn release(&self, class: Class, block: Block) -> bool {
        // SAFETY: the cache is this thread's, and the caller vouches for the block.
        self.is_caller()
            && unsafe { self.with_cache(|cache| cache.release(class, block)) }.is_some()
    }

    fn count_call(&self, shelf: &'static Shelf) {
        let next = |calls| match calls {
            ..WARM_UP => Some(calls + 1),
            WARM_UP => Some(lodging::this_thread()),
            _ => None,
        };
        if self.thread.try_update(Relaxed, Relaxed, next) == Ok(WARM_UP) {
            self.open(shelf);
        }
    }

    /// Apart, since a new cache is built on the stack.
    #[inline(never)]
    fn open(&self, shelf: &'static Shelf) {
        if let Some(place) = metadata::take(size_of::<Room>()).map(NonNull::cast::<Room>) {
            // SAFETY: the piece is large enough, aligned to a cache line, and this thread's alone.
            unsafe {
                place.write(Room::bare());
                place.as_ref().furnish(Source::Separate(shelf));
            }
            self.room.store(place.as_ptr(), Release);
        }
    }

    pub fn cached_bytes(&self) -> usize {
        self.room().map_or(0, |room| room.front.cached_bytes())
    }

    /// Drops the cached blocks, whose slabs are about to go.
    ///
    /// # Safety
    /// No other thread is using the heap.
    pub unsafe fn forget_blocks(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.with_cache(|cache| Class::all().for_each(|class| cache.set_height(class, 0)))
        };
    }

    /// # Safety
    /// The heap is not used again.
    pub unsafe fn close(&self) {
        // SAFETY: the caller's promise; the room came from `take` with this length.
        unsafe {
            self.with_cache(|cache| cache.sweep(Sweep::Everything));
            if let Some(room) = NonNull::new(self.room.load(Relaxed)) {
                metadata::give(room.cast(), size_of::<Room>());
            }
        }
    }
}
