//! Bump allocation from chunks that are kept across resets.

use super::stack::{Stack, boxed, unboxed};
use super::{Held, RegionUsage};
use crate::{Backend, MIN_ALIGN};
use core::cell::Cell;
use core::ptr::NonNull;

const FIRST_CHUNK: usize = 4 << 10;

/// `struct opnew_arena`. All zero is an empty one. It holds memory until [`Arena::destroy`].
#[repr(C)]
pub struct Arena<B: Backend> {
    next: Cell<usize>,
    end: Cell<usize>,
    state: Cell<Option<NonNull<State<B>>>>,
}

struct State<B: Backend> {
    /// The first `in_use` hold objects, and the last of those is being filled. Where the backend
    /// sees every block, each object is a chunk, and `next` and `end` stay zero.
    chunks: Stack<Held, B>,
    in_use: usize,
    finishers: Stack<Finisher, B>,
    /// `used_bytes` leaves out the chunk that is being filled.
    usage: RegionUsage,
}

/// `struct opnew_finisher`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Finisher {
    pub finish: unsafe extern "C" fn(*mut u8, usize),
    pub objects: *mut u8,
    pub count: usize,
}

impl<B: Backend> Default for Arena<B> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backend> Arena<B> {
    pub const fn new() -> Self {
        Self { next: Cell::new(0), end: Cell::new(0), state: Cell::new(None) }
    }

    /// `align` is a power of two.
    #[inline(always)]
    pub fn allocate(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        self.bump(size, align).or_else(|| self.allocate_in_next_chunk(size, align))
    }

    #[inline(always)]
    fn bump(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let start = (self.next.get() + (align - 1)) & !(align - 1);
        if size > isize::MAX as usize || start + size >= self.end.get() {
            core::hint::cold_path();
            return None;
        }
        self.next.set(start + size);
        // SAFETY: `end` is above zero, so `next` is in a chunk.
        Some(unsafe { NonNull::new_unchecked(start as *mut u8) })
    }

    /// Moves the end of the newest object, if that is what ends at `old_end` and there is room.
    #[inline]
    pub fn move_end(&self, old_end: usize, new_end: usize) -> bool {
        let can = self.next.get() == old_end && new_end < self.end.get();
        if can {
            self.next.set(new_end);
        }
        can
    }

    /// `work` must not reach the arena again, nor run the program's code.
    #[inline]
    fn with_state<T>(&self, work: impl FnOnce(&mut State<B>) -> Option<T>) -> Option<T> {
        // SAFETY: the state is this arena's alone, and `work` keeps it so.
        work(unsafe { self.state.get()?.as_mut() })
    }

    #[inline]
    fn start(&self) {
        if self.state.get().is_none() {
            let usage = RegionUsage::default();
            let state = State { chunks: Stack::new(), in_use: 0, finishers: Stack::new(), usage };
            self.state.set(boxed::<State<B>, B>(state));
        }
    }

    #[inline(never)]
    fn allocate_in_next_chunk(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        self.start();
        if B::sees_every_block() {
            return self.with_state(|state| {
                let object = state.add_chunk(size, align)?;
                state.usage.used_bytes += size;
                Some(object.start)
            });
        }
        let (needed, filled) = (size.checked_add(align.max(MIN_ALIGN))?, self.filled());
        let chunk = self.with_state(|state| {
            let kept = (state.in_use..state.chunks.len())
                .find(|&index| state.chunks[index].size >= needed);
            if kept.is_none() {
                let roomy = needed.max(FIRST_CHUNK).max(state.usage.reserved_bytes);
                state.add_chunk(roomy, MIN_ALIGN).or_else(|| state.add_chunk(needed, MIN_ALIGN))?;
            }
            let chosen = kept.unwrap_or(state.chunks.len() - 1);
            state.chunks.swap(state.in_use, chosen);
            state.in_use += 1;
            state.usage.used_bytes += filled;
            Some(state.chunks[state.in_use - 1])
        })?;
        self.fill(chunk);
        self.bump(size, align)
    }

    fn fill(&self, chunk: Held) {
        self.next.set(chunk.start.as_ptr() as usize);
        self.end.set(self.next.get() + chunk.size);
    }

    /// The bytes taken from the chunk that is being filled.
    fn filled(&self) -> usize {
        let current = self.with_state(|state| Some(state.chunks[state.in_use.checked_sub(1)?]));
        current.map_or(0, |chunk| self.next.get() - chunk.start.as_ptr() as usize)
    }

    /// # Safety
    /// The finisher may be called once, at the next reset.
    #[inline]
    pub unsafe fn defer(&self, finisher: Finisher) -> Option<()> {
        self.start();
        self.with_state(|state| state.finishers.push(finisher))
    }

    /// # Safety
    /// None of the objects is used again.
    pub unsafe fn reset(&self) {
        // A destructor may make more objects here, so the state is not held while it runs.
        while let Some(finisher) = self.with_state(|state| state.finishers.pop()) {
            // SAFETY: whoever deferred it promised so.
            unsafe { (finisher.finish)(finisher.objects, finisher.count) };
        }
        let first = self.with_state(|state| {
            if state.in_use == 0 {
                // SAFETY: each chunk is one object, and the caller gives them up.
                unsafe { state.release_chunks() };
            }
            (state.in_use, state.usage.used_bytes) = (state.in_use.min(1), 0);
            state.chunks.first().copied()
        });
        first.inspect(|&chunk| self.fill(chunk));
    }

    /// # Safety
    /// As for [`Arena::reset`].
    pub unsafe fn destroy(&self) {
        // SAFETY: the caller's promise; the state came from `boxed`.
        unsafe {
            self.reset();
            if let Some(state) = self.state.take() {
                unboxed::<_, B>(state).release_chunks();
            }
        }
        self.next.set(0);
        self.end.set(0);
    }

    pub fn usage(&self) -> RegionUsage {
        let usage = self.with_state(|state| Some(state.usage)).unwrap_or_default();
        RegionUsage { used_bytes: usage.used_bytes + self.filled(), ..usage }
    }
}

impl<B: Backend> State<B> {
    fn add_chunk(&mut self, size: usize, align: usize) -> Option<Held> {
        self.chunks.reserve()?;
        let chunk = Held::allocate::<B>(size, align)?;
        self.usage.reserved_bytes += size;
        self.chunks.push(chunk).map(|()| chunk)
    }

    /// # Safety
    /// Nothing in them is used again.
    unsafe fn release_chunks(&mut self) {
        while let Some(chunk) = self.chunks.pop() {
            // SAFETY: the caller's promise.
            unsafe { chunk.release::<B>() };
        }
        self.usage.reserved_bytes = 0;
    }
}
