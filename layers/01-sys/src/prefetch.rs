//! Loading memory ahead of its use.

use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

const CACHE_LINE: usize = 64;

/// Starts to load `lines` cache lines from `address`, which may be any number.
#[inline(always)]
pub fn prefetch(address: usize, lines: usize) {
    for line in 0..lines {
        // SAFETY: a prefetch cannot fault.
        unsafe { _mm_prefetch(address.wrapping_add(line * CACHE_LINE) as *const i8, _MM_HINT_T0) };
    }
}
