//! The calling thread's number, and a guard against signal handlers that allocate.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

opnew_sys::thread_word!(mod state = "opnew_profile_thread");

/// Set in the thread's word, above its number, while it is inside the tool.
const INSIDE: usize = 1 << 16;

/// Counts from 1, and starts again after 65,535 threads.
#[derive(Clone, Copy, PartialEq, Eq, zerocopy::FromBytes)]
#[repr(transparent)]
pub struct ThreadNumber(pub u16);

/// Shows that the calling thread may take the tool's locks.
pub struct Entered(ThreadNumber);

impl Entered {
    /// `None` in a signal handler that has interrupted the tool. Many call `exit`, which frees.
    #[inline(always)]
    pub fn enter() -> Option<Self> {
        let number = match state::get() {
            0 => next_number(),
            word if word & INSIDE == 0 => word,
            _ => return None,
        };
        state::set(number | INSIDE);
        compiler_fence(SeqCst);
        Some(Self(ThreadNumber(number as u16)))
    }

    #[inline(always)]
    pub fn thread(&self) -> ThreadNumber {
        self.0
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        state::set(self.0.0.into());
    }
}

#[cold]
fn next_number() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    THREADS.fetch_add(1, Relaxed) % usize::from(u16::MAX) + 1
}
