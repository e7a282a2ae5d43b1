//! A lock for sections of some ten nanoseconds that every thread wants all the time.
//!
//! A futex lock would spend longer on its two atomic instructions, and would hand the ledger's cache
//! lines from core to core at every turn. Here release is a plain store, and a waiter stays away
//! for longer and longer, so that the holder gets through many turns while the lines are its own.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use rustix::thread::{Timespec, nanosleep};

const SPINS: [u32; 4] = [32, 128, 256, 512];
const SPINS_AFTER_NAP: [u32; 4] = [0, 2, 4, 8];
/// By now the holder may not be running, and needs the processor. Naps double up to the longest, or
/// many waiters would take all of it.
const FIRST_NAP_NS: i64 = 100_000;
const LONGEST_NAP_NS: i64 = 16_000_000;

/// Zero bytes are a free lock around a zeroed value.
#[repr(C)]
pub struct BackoffLock<T> {
    is_held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the lock reaches the value.
unsafe impl<T: Send> Sync for BackoffLock<T> {}

impl<T> BackoffLock<T> {
    /// # Safety
    /// The calling thread does not hold the lock, and starts no thread while it does.
    #[inline(always)]
    pub unsafe fn lock(&self) -> Guard<'_, T> {
        if !opnew_sys::thread::is_alone() && self.is_held.swap(true, Acquire) {
            self.wait();
        }
        Guard(self)
    }

    #[cold]
    fn wait(&self) {
        let is_taken_after = |&spins: &u32| {
            (0..spins).for_each(|_| core::hint::spin_loop());
            !self.is_held.load(Relaxed) && !self.is_held.swap(true, Acquire)
        };
        let (mut attempts, mut tv_nsec) = (&SPINS[..], FIRST_NAP_NS);
        while !attempts.iter().any(is_taken_after) {
            // Waking early is harmless.
            let _ = nanosleep(&Timespec { tv_sec: 0, tv_nsec });
            (attempts, tv_nsec) = (&SPINS_AFTER_NAP, (2 * tv_nsec).min(LONGEST_NAP_NS));
        }
    }
}

pub struct Guard<'a, T>(&'a BackoffLock<T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: no other guard exists.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: no other guard exists.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.is_held.store(false, Release);
    }
}
