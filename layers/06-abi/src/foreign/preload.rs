//! Takes a preloaded library of opnew's away from a program that cannot live with it.
//!
//! Most of this is decided while the library is being relocated, as a sanitizer starts before any
//! constructor. The executable may wrap any of libc's functions, and is not relocated yet. So an
//! ordinary program is recognised by bound addresses alone, with no call.

use super::debugger::has_sanitizer;
use super::incumbent::hidden_rivals_call;
use crate::replacements;
use core::fmt::Arguments;
use opnew_sys::syscall::syscall;
use opnew_sys::{bound_address, elf, environment, stderr};
use rustix::fs::{CWD, readlinkat_raw};

/// One of the libraries, by the name of its file.
#[derive(Clone, Copy)]
pub struct Preload(pub &'static str);

impl Preload {
    /// For a library with string functions of its own, which no sanitizer gets on with.
    pub fn yield_to_any_sanitizer(self) {
        if has_sanitizer() {
            self.restart_without(format_args!("it is built with a sanitizer"));
        }
    }

    /// A sanitizer in a shared library aborts or crashes when its `malloc` is not the first.
    pub fn yield_to_hidden_sanitizer(self) {
        if has_first_malloc() {
            self.yield_to_any_sanitizer();
        }
    }

    /// For a tool, which cannot leave the blocks to another allocator as the runtime does.
    pub fn yield_to_hidden_rival(self) {
        // None of these moves a block, or the library would itself count as a caller.
        let marks =
            [bound_address!("nallocx"), bound_address!("mi_version"), bound_address!("tc_version")];
        if marks.iter().any(Option::is_some)
            && has_first_malloc()
            && let Some((rival, call)) = hidden_rivals_call()
        {
            self.restart_without(format_args!("it calls {call:?} in {:?}", rival.name));
        }
    }

    /// For a tool's constructor. Valgrind would take every block of the program that it starts.
    pub fn yield_to_valgrind(self) {
        if elf::file_name(environment::executed_name()) == b"valgrind" && self.withdraw() {
            stderr::write(format_args!(
                "opnew: leaving the program that Valgrind runs to Valgrind\n"
            ));
        }
    }

    /// Returns if the library was not preloaded, or the program cannot be started again.
    #[cold]
    fn restart_without(self, reason: Arguments) {
        // Without a base, the program is the loader's argument.
        let can_restart =
            environment::is_before_constructors() && environment::auxiliary(libc::AT_BASE) != 0;
        if !can_restart || !self.withdraw() {
            return;
        }
        let name = environment::executed_name();
        stderr::write(format_args!("opnew: running {name:?} without opnew, because {reason}\n"));
        let mut path = [0; libc::PATH_MAX as usize + 1];
        let _ = readlinkat_raw(CWD, c"/proc/self/exe", &mut path[..libc::PATH_MAX as usize]);
        let arguments = environment::initial_arguments().addr();
        let variables = environment::initial_variables().addr();
        // SAFETY: the path ends with a zero, and both lists with a null.
        let _ =
            unsafe { syscall(libc::SYS_execve, [path.as_ptr() as usize, arguments, variables]) };
    }

    /// Takes the library out of `LD_PRELOAD`, and returns whether it was there. Edits the variable
    /// in place, because `setenv` would leave `main`'s third argument as it was.
    pub fn withdraw(self) -> bool {
        environment::variable("LD_PRELOAD").is_some_and(|list| {
            let (start, length) = (list.as_ptr() as *mut u8, list.count_bytes());
            // SAFETY: the environment's strings are writable, and no other thread exists yet.
            remove(unsafe { core::slice::from_raw_parts_mut(start, length) }, self.0.as_bytes())
        })
    }
}

fn has_first_malloc() -> bool {
    replacements::is_opnews(replacements::bound_malloc() as usize)
}

/// The loader splits the list at spaces and colons, and skips empty entries.
fn remove(list: &mut [u8], library: &[u8]) -> bool {
    let entries = list.split_mut(|byte| b" :".contains(byte));
    let removed =
        entries.filter(|entry| entry.ends_with(library)).map(|entry| entry.fill(b':')).count();
    let first = list.iter().position(|&byte| byte != b':').unwrap_or(list.len());
    list[..first].fill(0);
    list.rotate_left(first);
    removed > 0
}

#[cfg(test)]
mod tests {
    #[test]
    fn other_libraries_stay() {
        let mut list = *b"/a.so:/b.so /a.so.1";
        assert!(super::remove(&mut list, b"a.so"));
        assert_eq!(&list, b"/b.so /a.so.1\0\0\0\0\0\0");
    }
}
