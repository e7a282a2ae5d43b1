//! The calls that end a process without running its exit handlers. Each gives the checker a last
//! look first.

use opnew_check::{Next, process};

/// Defines functions that call `$hook` and then jump to the next definition, with the arguments as
/// they came, however many there are. The hook is told where the program's own registers are saved.
macro_rules! preceded {
    ($($name:ident = $symbol:literal by $hook:path;)*) => {
        $(mod $name {
            use super::*;

            pub static NEXT: Next = Next::new($symbol);

            extern "C" fn prepare(stack_floor: usize) -> usize {
                $hook(stack_floor);
                NEXT.address()
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            extern "C" fn $name() {
                core::arch::naked_asm!(
                    ".cfi_startproc",
                    ".irp saved, rbx, rbp, r12, r13, r14, r15, rdi, rsi, rdx, rcx, r8, r9, rax",
                    "push \\saved",
                    ".cfi_adjust_cfa_offset 8",
                    ".endr",
                    "lea rdi, [rsp + 7 * 8]",
                    "call {prepare}",
                    "mov r11, rax",
                    ".irp saved, rax, r9, r8, rcx, rdx, rsi, rdi, r15, r14, r13, r12, rbp, rbx",
                    "pop \\saved",
                    ".cfi_adjust_cfa_offset -8",
                    ".endr",
                    "jmp r11",
                    ".cfi_endproc",
                    prepare = sym prepare,
                )
            }
        })*

        pub static NEXT: &[&Next] = &[$(&$name::NEXT),*];
    };
}

preceded! {
    _exit = c"_exit" by process::before_exit;
    execve = c"execve" by process::before_exec;
    execv = c"execv" by process::before_exec;
    execvp = c"execvp" by process::before_exec;
    execvpe = c"execvpe" by process::before_exec;
    execl = c"execl" by process::before_exec;
    execlp = c"execlp" by process::before_exec;
    execle = c"execle" by process::before_exec;
    fexecve = c"fexecve" by process::before_exec;
}

#[unsafe(naked)]
#[unsafe(export_name = "_Exit")]
extern "C" fn standard_exit() {
    core::arch::naked_asm!("jmp _exit@PLT")
}
