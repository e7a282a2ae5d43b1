//! Stacks of the checker's own. They are no roots, so what it leaves on them hides no leak.

use core::ops::Range;

use opnew_sys::syscall::syscall;

use crate::heap;

const LENGTH: usize = 128 << 10;

#[derive(Clone, Copy)]
pub struct OwnStack {
    top: usize,
}

impl OwnStack {
    /// It is never unmapped. `None` if memory has run out.
    pub fn new() -> Option<Self> {
        heap::map_private(LENGTH).map(|pages| Self { top: pages.end() })
    }

    pub fn range(self) -> Range<usize> {
        self.top - LENGTH..self.top
    }

    /// Makes it where the calling thread handles the overflow of its own stack, unless the program
    /// has chosen a place. It must serve no other live thread.
    pub fn use_for_signals(self) {
        let own = libc::stack_t { ss_sp: self.range().start as _, ss_flags: 0, ss_size: LENGTH };
        let mut present = own;
        // SAFETY: both are `stack_t`s, and the stack stays mapped.
        unsafe {
            let _ = syscall(libc::SYS_sigaltstack, [0, &raw mut present as usize]);
            if present.ss_flags & libc::SS_DISABLE != 0 {
                let _ = syscall(libc::SYS_sigaltstack, [&raw const own as usize, 0]);
            }
        }
    }

    /// Runs `work` here, where there is room whatever stack the caller is on.
    ///
    /// # Safety
    /// Nothing else is using this stack.
    pub unsafe fn run(self, mut work: &mut dyn FnMut()) {
        extern "C" fn enter(work: &mut &mut dyn FnMut()) {
            work();
        }
        #[unsafe(naked)]
        unsafe extern "C" fn switch(work: &mut &mut dyn FnMut(), top: usize) {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "push rbp",
                ".cfi_def_cfa_offset 16",
                ".cfi_offset rbp, -16",
                "mov rbp, rsp",
                ".cfi_def_cfa_register rbp",
                "mov rsp, rsi",
                "call {enter}",
                "leave",
                ".cfi_def_cfa rsp, 8",
                "ret",
                ".cfi_endproc",
                enter = sym enter,
            )
        }
        // SAFETY: the caller's promise, and the top is aligned.
        unsafe { switch(&mut work, self.top) }
    }
}
