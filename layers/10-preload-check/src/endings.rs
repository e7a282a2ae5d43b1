//! The calls that end a process without running its exit handlers. Each gives the checker a last
//! look first.

use core::ffi::{CStr, c_char};

use opnew_check::{Next, process};

/// Defines functions that call `$hook` and then jump to the next definition, with the arguments as
/// they came, however many there are. The hook is told where the program's own registers are saved,
/// and gets the first argument.
macro_rules! preceded {
    ($($name:ident = $symbol:literal by $hook:path;)*) => {
        $(mod $name {
            use super::*;

            pub static NEXT: Next = Next::new($symbol);

            extern "C" fn prepare(stack_floor: usize, first: *const c_char) -> usize {
                $hook(stack_floor, first);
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
                    "mov rsi, rdi",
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
    _exit = c"_exit" by exit;
    execve = c"execve" by exec_path;
    execv = c"execv" by exec_path;
    execvp = c"execvp" by exec_name;
    execvpe = c"execvpe" by exec_name;
    execl = c"execl" by exec_path;
    execlp = c"execlp" by exec_name;
    execle = c"execle" by exec_path;
    fexecve = c"fexecve" by exec_descriptor;
}

fn exit(stack_floor: usize, _: *const c_char) {
    process::before_exit(stack_floor);
}

fn exec_path(_: usize, path: *const c_char) {
    exec(path, false);
}

fn exec_name(_: usize, name: *const c_char) {
    exec(name, true);
}

fn exec_descriptor(_: usize, _: *const c_char) {
    process::before_exec(c"", false);
}

fn exec(name: *const c_char, is_searched: bool) {
    // SAFETY: the program passes a C string, or a null that the call will refuse.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    if let Some(name) = name.filter(|name| !name.is_empty()) {
        process::before_exec(name, is_searched);
    }
}

#[unsafe(naked)]
#[unsafe(export_name = "_Exit")]
extern "C" fn standard_exit() {
    core::arch::naked_asm!("jmp _exit@PLT")
}
