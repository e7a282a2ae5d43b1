//! State behind a lock that `fork` cannot leave held.
//!
//! Locks taken in a fork handler can deadlock against stdio's, so none is taken. Instead the lock
//! reads as free in a child, and state that another thread was changing is abandoned.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, compiler_fence};

use opnew_record::PerProcess;
use opnew_sys::lock::RawLock;

/// State that the checker can start again from nothing, at the cost of some memory.
pub trait Fresh {
    const FRESH: Self;
}

/// Each [`Shared`] has its own.
#[derive(Clone, Copy)]
pub enum Lock {
    Store,
    HeldMappings,
    Inspector,
    Code,
    Findings,
    Throws,
}

/// They share a page. It is mapped at the start, so no lock needs memory once that has run out.
// SAFETY: zero bytes are free locks.
static LOCKS: PerProcess<[RawLock; Lock::Throws as usize + 1]> = unsafe { PerProcess::new() };

impl Lock {
    fn raw(self) -> &'static RawLock {
        &LOCKS.get()[self as usize]
    }
}

pub fn map_locks() {
    LOCKS.get();
}

pub struct Shared<T> {
    lock: Lock,
    changing: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the lock reaches the value.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T: Fresh> Shared<T> {
    pub const fn new(lock: Lock) -> Self {
        Self { lock, changing: AtomicBool::new(false), value: UnsafeCell::new(T::FRESH) }
    }

    pub fn lock(&'static self) -> Locked<T> {
        self.lock.raw().acquire();
        if self.changing.load(Relaxed) {
            // SAFETY: the lock is held, and the torn value is not dropped.
            unsafe { self.value.get().write(T::FRESH) };
        }
        self.changing.store(true, Relaxed);
        compiler_fence(SeqCst);
        Locked(self)
    }
}

pub struct Locked<T: 'static>(&'static Shared<T>);

impl<T> Deref for Locked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Locked<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Locked<T> {
    fn drop(&mut self) {
        self.0.changing.store(false, Release);
        // SAFETY: the lock is held.
        unsafe { self.0.lock.raw().release() };
    }
}
