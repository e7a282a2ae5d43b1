//! Locks that survive `fork` without fork handlers.
//!
//! A handler that takes the heap's locks can deadlock against a thread that allocates while it
//! holds some other lock. So the lock words live in a page that the kernel zeroes in the child.
//! If another thread was changing the data at that moment, the child finds it marked busy, and
//! forgets what it cannot trust. It loses some free memory, and never a live block.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};
use opnew_sys::lock::RawLock;
use opnew_sys::pages::{PAGE, Pages};

/// How many words the shelves share. Each of the others has one user.
pub const SHELF_WORDS: usize = 61;
pub const STORE_WORD: usize = SHELF_WORDS;
pub const METADATA_WORD: usize = SHELF_WORDS + 1;
const OUTER_WORD: usize = SHELF_WORDS + 2;

#[repr(align(64))]
struct Word(RawLock, AtomicU32);

#[repr(align(4096))]
struct Words([Word; PAGE / 64]);

static WORDS: Words = Words([const { Word(RawLock::new(), AtomicU32::new(0)) }; PAGE / 64]);
static GENERATION: &AtomicU32 = &WORDS.0[0].1;
static ARMED: AtomicBool = AtomicBool::new(false);

/// Call before any lock is taken.
#[inline]
pub fn arm_for_fork() {
    if !ARMED.load(Relaxed) {
        arm();
    }
}

#[cold]
fn arm() {
    extern "C" fn free_all() {
        // SAFETY: the threads that held these did not come along.
        WORDS.0.iter().for_each(|word| unsafe { word.0.release() });
        GENERATION.store(0, Relaxed);
    }
    let page = Pages { start: &raw const WORDS as usize, length: PAGE };
    // SAFETY: zero is a free lock.
    let wiped = unsafe { page.wipe_on_fork() };
    if !ARMED.swap(true, Relaxed) && !wiped {
        opnew_sys::fork::in_every_child(free_all);
    }
}

/// A number that differs from that of every process that this one was forked from.
#[inline]
pub fn generation() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    if GENERATION.load(Relaxed) == 0 {
        let _ = GENERATION.compare_exchange(0, LAST.fetch_add(1, Relaxed) + 1, Relaxed, Relaxed);
    }
    GENERATION.load(Relaxed)
}

pub trait Forget {
    /// Makes the value consistent without trusting any of its lists.
    fn forget(&mut self);
}

pub struct ForkLock<T> {
    busy: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the lock reaches the value.
unsafe impl<T: Send> Sync for ForkLock<T> {}

impl<T: Forget> ForkLock<T> {
    pub const fn new(value: T) -> Self {
        Self { busy: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    /// # Safety
    /// Every call on one `ForkLock` names the same word.
    #[inline]
    pub unsafe fn lock(&self, word: usize) -> Guard<'_, T> {
        let raw = &WORDS.0[word].0;
        raw.acquire();
        let mut guard = Guard { raw, lock: self };
        if self.busy.load(Relaxed) {
            guard.forget();
        }
        self.busy.store(true, Relaxed);
        // x86 keeps stores in order, so the child sees the mark if it sees any change.
        compiler_fence(SeqCst);
        guard
    }
}

/// For code above the heap, which may allocate while it holds one. All share a word, so a thread
/// holds only one at a time.
pub struct OuterLock<T>(ForkLock<T>);

impl<T: Forget> OuterLock<T> {
    pub const fn new(value: T) -> Self {
        Self(ForkLock::new(value))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        arm_for_fork();
        // SAFETY: the only place that takes this lock.
        unsafe { self.0.lock(OUTER_WORD) }
    }
}

pub struct Guard<'a, T> {
    raw: &'static RawLock,
    lock: &'a ForkLock<T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.lock.busy.store(false, Relaxed);
        // SAFETY: the guard holds the lock.
        unsafe { self.raw.release() }
    }
}
