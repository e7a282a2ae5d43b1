//! The jump into a landing pad.

use crate::exception::Exception;
use core::arch::asm;
use opnew_unwind::Frame;

#[derive(Clone, Copy)]
pub struct LandingPad {
    pub address: usize,
    /// Bytes of arguments that are still on the stack at the call, and gone at the pad.
    pub pushed_arguments: usize,
}

/// A jump past frames would leave their return addresses on a shadow stack.
#[inline(always)]
pub fn has_shadow_stack() -> bool {
    let mut pointer = 0usize;
    // SAFETY: reads a register. Without a shadow stack the instruction does nothing.
    unsafe { asm!("rdsspq {}", inout(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer != 0
}

/// The first instruction carries the SystemTap probe `libgcc:unwind`, as libgcc's own jump does.
/// gdb's `next`, `until` and `finish` stop there to learn where an exception is going.
///
/// # Safety
/// `frame` is a live frame of this thread, with its other registers and its pad. No frame below
/// it has anything to drop.
#[inline(always)]
pub unsafe fn land(
    frame: Frame,
    others: &[usize; 5],
    pad: LandingPad,
    exception: &Exception,
    selector: i32,
) -> ! {
    let [rbx, r12, r13, r14, r15] = *others;
    // SAFETY: the caller's promise. Nothing is read from the stack after its pointer has moved.
    unsafe {
        asm!(
            "2: nop",
            "mov rbx, rsi",
            "mov rbp, rdi",
            "mov rsp, r8",
            "jmp rcx",

            ".ifndef _.stapsdt.base",
            ".pushsection .stapsdt.base, \"aG\", @progbits, .stapsdt.base, comdat",
            ".weak _.stapsdt.base",
            ".hidden _.stapsdt.base",
            "_.stapsdt.base: .space 1",
            ".popsection",
            ".endif",
            ".pushsection .note.stapsdt, \"\", @note",
            ".balign 4",
            ".4byte 8, 4f - 3f, 3",
            ".asciz \"stapsdt\"",
            "3: .8byte 2b, _.stapsdt.base, 0",
            ".asciz \"libgcc\", \"unwind\", \"8@%r8 8@%rcx\"",
            "4: .balign 4",
            ".popsection",
            in("rax") exception.unwind_header(),
            in("rdx") selector as isize,
            in("rcx") pad.address,
            in("r8") frame.sp + pad.pushed_arguments,
            in("rdi") frame.bp,
            in("rsi") rbx,
            in("r12") r12,
            in("r13") r13,
            in("r14") r14,
            in("r15") r15,
            options(noreturn, nostack),
        )
    }
}
