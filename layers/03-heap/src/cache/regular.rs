//! A separate heap's cache, for the first thread that uses that heap much. Others take its lock.

use super::front::Front;
use super::{Cache, Source, Sweep, lodging};
use crate::block::Block;
use crate::class::Class;
use crate::metadata;
use crate::shelf::Shelf;
use core::cell::UnsafeCell;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

/// A heap with fewer blocks than this is cheaper without a cache.
const WARM_UP: usize = 128;

#[repr(C)]
struct Booth {
    front: Front,
    cache: UnsafeCell<Option<Cache>>,
}

pub struct Regular {
    /// The allocations so far, up to `WARM_UP`, and then the thread that made the last of them.
    thread: AtomicUsize,
    booth: AtomicPtr<Booth>,
}

impl Regular {
    pub const fn new() -> Self {
        Self { thread: AtomicUsize::new(0), booth: AtomicPtr::new(ptr::null_mut()) }
    }

    #[inline]
    fn booth(&self) -> Option<&Booth> {
        // SAFETY: the booth lasts until `close`.
        unsafe { self.booth.load(Acquire).as_ref() }
    }

    /// # Safety
    /// No other thread is using the cache.
    #[inline]
    unsafe fn with_cache<T>(&self, work: impl FnOnce(&mut Cache) -> T) -> Option<T> {
        // SAFETY: the caller's promise makes this the only reference.
        unsafe { (*self.booth()?.cache.get()).as_mut() }.map(work)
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
        if self.thread.try_update(Relaxed, Relaxed, next) == Ok(WARM_UP)
            && let Some(place) = metadata::take(size_of::<Booth>()).map(NonNull::cast::<Booth>)
        {
            // SAFETY: the piece is large enough, aligned to a cache line, and this thread's alone.
            unsafe {
                place.write(Booth { front: Front::new(), cache: UnsafeCell::new(None) });
                let booth = place.as_ref();
                *booth.cache.get() = Some(Cache::new(&booth.front, Source::Separate(shelf)));
            }
            self.booth.store(place.as_ptr(), Release);
        }
    }

    pub fn cached_bytes(&self) -> usize {
        self.booth().map_or(0, |booth| booth.front.cached_bytes())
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
        // SAFETY: the caller's promise; the booth came from `take` with this length.
        unsafe {
            self.with_cache(|cache| cache.sweep(Sweep::Everything));
            if let Some(booth) = NonNull::new(self.booth.load(Relaxed)) {
                metadata::give(booth.cast(), size_of::<Booth>());
            }
        }
    }
}
