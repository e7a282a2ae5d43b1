//! The calling thread, as the kernel and the ABI know it.

use crate::syscall::syscall;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The address of the thread's control block, which glibc puts at the top of its stack.
#[inline]
pub fn pointer() -> usize {
    let pointer;
    // SAFETY: the x86-64 ABI keeps the thread pointer in the first word that `fs` points to.
    unsafe {
        core::arch::asm!(
            "mov {}, qword ptr fs:[0]",
            out(reg) pointer,
            options(nostack, preserves_flags, readonly, pure),
        );
    }
    pointer
}

/// The kernel's number for the thread.
pub fn id() -> u32 {
    rustix::thread::gettid().as_raw_nonzero().get() as u32
}

/// glibc says so from 2.32 on, until the first `pthread_create`.
#[inline(always)]
pub fn is_alone() -> bool {
    // SAFETY: the variable is a byte that lives as long as the process.
    crate::bound_address!("__libc_single_threaded")
        .is_some_and(|flag| unsafe { &*(flag as *const AtomicU8) }.load(Relaxed) != 0)
}

/// The bit that stands for `signal` in the kernel's masks.
pub const fn signal_bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// Keeps signal handlers out of the calling thread until it is dropped.
pub struct BlockedSignals(u64);

impl BlockedSignals {
    pub fn all() -> Self {
        Self::all_but(0)
    }

    /// The signals in `mask` are let through, even if they were blocked before.
    pub fn all_but(mask: u64) -> Self {
        Self(swap_signal_mask(!mask))
    }

    /// The mask that comes back afterwards.
    pub fn former(&self) -> u64 {
        self.0
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        swap_signal_mask(self.0);
    }
}

/// Sets the calling thread's mask, and returns the former one.
pub fn swap_signal_mask(mask: u64) -> u64 {
    let mut old = 0u64;
    let (new_at, old_at) = (&raw const mask as usize, &raw mut old as usize);
    let arguments = [libc::SIG_SETMASK as usize, new_at, old_at, size_of::<u64>()];
    // SAFETY: both pointers lead to masks of the size given, so the call cannot fail.
    let _ = unsafe { syscall(libc::SYS_rt_sigprocmask, arguments) };
    old
}
