//! What the library's options say about exceptions.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU8};

pub struct Settings {
    /// Off, every throw goes to the next unwinder in the process.
    pub fast: bool,
    /// Keep the counts that [`crate::statistics`] gives.
    pub count: bool,
    /// Whether the process's `free` passes unknown blocks to [`crate::release_reserved`]. The
    /// C++ runtimes free exceptions themselves, so the reserve is of no use otherwise.
    pub owns_free: fn() -> bool,
}

const SYSTEM_ONLY: u8 = 1;
const COUNTING: u8 = 2;

static MODE: AtomicU8 = AtomicU8::new(0);
static OWNS_FREE: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

/// Until this is called, throws are fast and uncounted, and the reserve is not used.
pub fn configure(settings: Settings) {
    let flag = |on: bool, flag: u8| if on { flag } else { 0 };
    MODE.store(flag(!settings.fast, SYSTEM_ONLY) | flag(settings.count, COUNTING), Relaxed);
    OWNS_FREE.store(settings.owns_free as *mut (), Relaxed);
}

#[inline(always)]
pub fn is_fast() -> bool {
    MODE.load(Relaxed) & SYSTEM_ONLY == 0
}

#[inline(always)]
pub fn is_counting() -> bool {
    MODE.load(Relaxed) & COUNTING != 0
}

pub fn owns_free() -> bool {
    // SAFETY: the pointer is null, or the function that `configure` stored.
    let test: Option<fn() -> bool> = unsafe { core::mem::transmute(OWNS_FREE.load(Relaxed)) };
    test.is_some_and(|test| test())
}
