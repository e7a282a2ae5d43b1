//! Loading memory ahead of its use.

use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

/// Starts to load the cache line at `address`, which may be any number.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch cannot fault.
    unsafe { _mm_prefetch(address as *const i8, _MM_HINT_T0) };
}
