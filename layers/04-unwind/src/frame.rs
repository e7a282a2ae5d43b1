//! A point on the stack, and how far above it the stack can reach.

use core::arch::asm;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::thread;

/// What it takes to find a function's caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Frame {
    /// A return address: the byte before it belongs to the instruction in progress.
    pub pc: usize,
    pub sp: usize,
    pub bp: usize,
}

impl Frame {
    /// The frame of the function that this is inlined into. Valid until that function returns.
    #[inline(always)]
    pub fn here() -> Self {
        let (pc, sp, bp);
        // A local whose address escapes rules out tail calls, which would pop the frame early.
        let anchor = core::mem::MaybeUninit::<u8>::uninit();
        // SAFETY: only copies registers.
        unsafe {
            asm!(
                "mov rax, rbp",
                "mov rcx, rsp",
                "lea rdx, [rip]",
                out("rax") bp,
                out("rcx") sp,
                inout("rdx") anchor.as_ptr() as usize => pc,
                options(nostack, preserves_flags),
            );
        }
        Self { pc, sp, bp }
    }

    /// The frame that a signal interrupted just before the instruction at `rip`.
    pub const fn interrupted(rip: usize, rsp: usize, rbp: usize) -> Self {
        Self { pc: rip.wrapping_add(1), sp: rsp, bp: rbp }
    }
}

/// What it takes to run a function again: its frame and the other callee-saved registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Registers {
    pub frame: Frame,
    /// `rbx`, then `r12` to `r15`.
    pub others: [usize; 5],
}

/// An address that no frame of a stack reaches past, so that a wrong table cannot make a walk
/// read beyond the stack. It is tight for the stack of a thread, and loose for a fiber's.
#[derive(Clone, Copy)]
pub struct Ceiling(pub(crate) usize);

impl Ceiling {
    /// For a walk that is known to end at the frame with this stack pointer.
    #[inline]
    pub fn at(sp: usize) -> Self {
        Self(sp)
    }

    #[inline]
    pub fn above(frame: &Frame) -> Self {
        let if_above = |top: usize| if top > frame.sp { top } else { usize::MAX };
        Self(if_above(thread::pointer()).min(if_above(main_stack_top())))
    }
}

#[inline]
fn main_stack_top() -> usize {
    static TOP: AtomicUsize = AtomicUsize::new(0);
    #[cold]
    fn learn() -> usize {
        // The kernel leaves these bytes above the first frame.
        let top = opnew_sys::environment::auxiliary(libc::AT_RANDOM);
        TOP.store(top, Relaxed);
        top
    }
    match TOP.load(Relaxed) {
        0 => learn(),
        top => top,
    }
}

/// # Safety
/// Eight bytes at `address` are readable.
#[inline(always)]
pub(crate) unsafe fn word_at(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { (address as *const usize).read_unaligned() }
}
