//! A futex lock that needs no initialisation.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use rustix::thread::futex;

const FREE: u32 = 0;
const HELD: u32 = 1;
const AWAITED: u32 = 2;

/// An atomic word that threads can sleep on. The model checker brings its own.
pub trait Futex {
    /// How often a waiter looks again before it sleeps.
    const SPINS: u32;
    fn load(&self, order: Ordering) -> u32;
    fn swap(&self, new: u32, order: Ordering) -> u32;
    fn replace_if(&self, expected: u32, new: u32, order: Ordering) -> bool;
    fn sleep_while(&self, value: u32);
    fn wake_one(&self);
}

impl Futex for AtomicU32 {
    const SPINS: u32 = 200;

    #[inline]
    fn load(&self, order: Ordering) -> u32 {
        self.load(order)
    }

    #[inline]
    fn swap(&self, new: u32, order: Ordering) -> u32 {
        self.swap(new, order)
    }

    #[inline]
    fn replace_if(&self, expected: u32, new: u32, order: Ordering) -> bool {
        self.compare_exchange(expected, new, order, Relaxed).is_ok()
    }

    fn sleep_while(&self, value: u32) {
        // Every failure means "look again".
        let _ = futex::wait(self, futex::Flags::PRIVATE, value, None);
    }

    #[cold]
    fn wake_one(&self) {
        let _ = futex::wake(self, futex::Flags::PRIVATE, 1);
    }
}

/// A lock with no data. All zero bytes mean free.
#[derive(Default)]
pub struct RawLock<F = AtomicU32>(F);

impl RawLock {
    pub const fn new() -> Self {
        Self(AtomicU32::new(FREE))
    }
}

impl<F: Futex> RawLock<F> {
    #[inline]
    pub fn acquire(&self) {
        if !self.try_acquire() {
            self.wait();
        }
    }

    #[inline]
    pub fn try_acquire(&self) -> bool {
        self.0.replace_if(FREE, HELD, Acquire)
    }

    #[cold]
    fn wait(&self) {
        for _ in 0..F::SPINS {
            if self.0.load(Relaxed) == FREE && self.try_acquire() {
                return;
            }
            core::hint::spin_loop();
        }
        while self.0.swap(AWAITED, Acquire) != FREE {
            self.0.sleep_while(AWAITED);
        }
    }

    /// # Safety
    /// The caller holds the lock, or its holder was left behind by `fork`.
    #[inline]
    pub unsafe fn release(&self) {
        if self.0.swap(FREE, Release) == AWAITED {
            self.0.wake_one();
        }
    }
}

/// A value behind a [`RawLock`].
pub struct Lock<T> {
    raw: RawLock,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the lock reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { raw: RawLock::new(), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.raw.acquire();
        Guard(self)
    }
}

pub struct Guard<'a, T>(&'a Lock<T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the guard holds the lock.
        unsafe { self.0.raw.release() }
    }
}
