//! Takes the checker out of `LD_PRELOAD`, for programs that are to run unchecked.

use opnew_sys::syscall::syscall;
use opnew_sys::{bound_address, environment};
use rustix::fs::{CWD, readlinkat_raw};

const LIBRARY: &[u8] = b"libopnew-check.so";

unsafe extern "C" {
    static __libc_stack_end: *const usize;
}

/// A sanitizer needs its own allocator, so its program starts again without the checker. Call this
/// while the library is being relocated: the sanitizer starts before any constructor.
pub fn yield_to_sanitizer() {
    // SAFETY: no preconditions. Without a base, the program is the loader's argument.
    let can_restart = || unsafe { libc::getauxval(libc::AT_BASE) } != 0;
    if bound_address!("__sanitizer_get_allocated_size").is_none() || !can_restart() || !withdraw() {
        return;
    }
    let mut path = [0; libc::PATH_MAX as usize + 1];
    let _ = readlinkat_raw(CWD, c"/proc/self/exe", &mut path[..libc::PATH_MAX as usize]);
    // SAFETY: the initial stack holds argc, the arguments, a null, and the environment.
    unsafe {
        let [arguments, variables] =
            [1, *__libc_stack_end + 2].map(|index| __libc_stack_end.add(index) as usize);
        let _ = syscall(libc::SYS_execve, [path.as_ptr() as usize, arguments, variables]);
    }
}

/// Edits the variable in place, because `setenv` would leave `main`'s third argument as it was.
/// Returns whether the checker was there.
pub(crate) fn withdraw() -> bool {
    environment::variable("LD_PRELOAD").is_some_and(|list| {
        // SAFETY: the environment's strings are writable, and no other thread exists yet.
        remove(
            unsafe {
                core::slice::from_raw_parts_mut(list.as_ptr() as *mut u8, list.count_bytes())
            },
            LIBRARY,
        )
    })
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
