//! Stacks of the checker's own. They are no roots, so what it leaves on them hides no leak.

use core::ops::Range;

use libc::stack_t;
use opnew_sys::pages::Pages;
use opnew_sys::syscall::syscall;
use opnew_sys::thread::BlockedSignals;
use rustix::process::{Resource, getrlimit};

use crate::{heap, signals};

const SHORT: usize = 256 << 10;
/// As long as a thread's own stack usually is.
const LONG: usize = 8 << 20;

/// It is never unmapped.
#[derive(Clone, Copy)]
pub struct OwnStack(Pages);

impl OwnStack {
    /// `None` if memory has run out.
    pub fn new() -> Option<Self> {
        heap::map_private(SHORT).map(Self)
    }

    /// The program's `SA_ONSTACK` handlers run on it too, where they would have had the thread's
    /// own stack. So it is as long, unless addresses are rationed.
    pub fn for_signals() -> Option<Self> {
        let is_rationed = [Resource::As, Resource::Data]
            .into_iter()
            .any(|kind| getrlimit(kind).current.is_some());
        (!is_rationed).then(|| heap::map_private(LONG)).flatten().map(Self).or_else(Self::new)
    }

    pub fn range(self) -> Range<usize> {
        self.0.start..self.0.end()
    }

    /// Makes it where the calling thread handles the overflow of its own stack, unless the program
    /// has chosen a place. It must serve no other live thread.
    pub fn use_for_signals(self) {
        if swap_signal_stack(None).is_some_and(|present| present.ss_flags & libc::SS_DISABLE != 0) {
            swap_signal_stack(Some(&stack_t {
                ss_sp: self.0.start as _,
                ss_flags: 0,
                ss_size: self.0.length,
            }));
        }
    }

    /// Runs `work` here, where there is room whatever stack the caller is on. Signals are held
    /// back meanwhile.
    ///
    /// # Safety
    /// Nothing else is using this stack.
    pub unsafe fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let (mut work, mut result) = (Some(work), None);
        // SAFETY: the caller's promise.
        unsafe { self.call(&mut || result = work.take().map(|work| work())) };
        result.expect("the work has run")
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn call(self, mut work: &mut dyn FnMut()) {
        extern "C" fn enter(work: &mut &mut dyn FnMut()) {
            // The kernel takes the signal stack for free now, and would put the frame of a signal
            // that stops this thread over those of the handler that has come from there.
            let former = swap_signal_stack(Some(&NO_SIGNAL_STACK));
            let signals = signals::hold_back();
            work();
            drop(signals);
            swap_signal_stack(former.as_ref());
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
        let _signals = BlockedSignals::all();
        // SAFETY: the caller's promise, and the top is aligned.
        unsafe { switch(&mut work, self.0.end()) }
    }
}

const NO_SIGNAL_STACK: stack_t =
    stack_t { ss_sp: core::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

/// Returns the former one. `None` if it is in use, and cannot be changed.
fn swap_signal_stack(new: Option<&stack_t>) -> Option<stack_t> {
    let mut former = NO_SIGNAL_STACK;
    let new = new.map_or(0, |new| core::ptr::from_ref(new) as usize);
    // SAFETY: both are `stack_t`s, and callers name only stacks that stay mapped.
    unsafe { syscall(libc::SYS_sigaltstack, [new, &raw mut former as usize]) }.ok()?;
    Some(former)
}
