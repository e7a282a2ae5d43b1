//! System calls that `rustix` does not offer.

use core::arch::asm;
use rustix::io::Errno;

/// Makes system call `number` with up to six arguments.
///
/// # Safety
/// The call must be sound with these arguments, as its manual page describes it.
#[inline]
pub unsafe fn syscall<const N: usize>(number: i64, arguments: [usize; N]) -> Result<usize, Errno> {
    let mut all = [0; 6];
    all[..N].copy_from_slice(&arguments);
    let result: isize;
    // SAFETY: this is the kernel's calling convention; the caller answers for the call itself.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") all[0], in("rsi") all[1], in("rdx") all[2],
            in("r10") all[3], in("r8") all[4], in("r9") all[5],
            out("rcx") _, out("r11") _,
            options(nostack),
        );
    }
    match result {
        -4095..0 => Err(Errno::from_raw_os_error(-result as i32)),
        _ => Ok(result as usize),
    }
}
