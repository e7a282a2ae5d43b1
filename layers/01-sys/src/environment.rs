//! What the kernel passed to the process, readable before libc has initialised itself.

use core::ffi::{CStr, c_char};

unsafe extern "C" {
    static environ: *const *const c_char;
    static __libc_stack_end: *const usize;
}

/// The value of the variable `name`. Set-uid and set-gid programs see none.
pub fn variable(name: &str) -> Option<&'static CStr> {
    if auxiliary(libc::AT_SECURE) != 0 {
        return None;
    }
    entries().find_map(|entry| {
        let value = entry.to_bytes_with_nul().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
        CStr::from_bytes_with_nul(value).ok()
    })
}

/// An entry of the auxiliary vector, or zero if there is none.
pub fn auxiliary(kind: libc::c_ulong) -> usize {
    // SAFETY: no preconditions. A missing entry sets the calling thread's `errno`.
    unsafe {
        let errno = libc::__errno_location();
        let (before, value) = (*errno, libc::getauxval(kind));
        *errno = before;
        value as usize
    }
}

/// The path that was given to `exec`.
pub fn executed_name() -> &'static CStr {
    let name = auxiliary(libc::AT_EXECFN) as *const c_char;
    // SAFETY: the kernel passes the address of a C string on the initial stack.
    unsafe { name.as_ref().map_or(c"", |name| CStr::from_ptr(name)) }
}

/// Whether the process is still being loaded. libc sets `environ` in the first constructor.
pub fn is_before_constructors() -> bool {
    // SAFETY: reads one word.
    unsafe { environ.is_null() }
}

/// The program's arguments on the initial stack. A null follows them.
pub fn initial_arguments() -> *const [*const c_char] {
    // SAFETY: the initial stack holds argc, the arguments, a null, and the environment.
    unsafe { core::ptr::slice_from_raw_parts(__libc_stack_end.add(1).cast(), *__libc_stack_end) }
}

/// The variables on the initial stack, up to a null.
pub fn initial_variables() -> *const *const c_char {
    let arguments = initial_arguments();
    arguments.cast::<*const c_char>().wrapping_add(arguments.len() + 1)
}

fn entries() -> impl Iterator<Item = &'static CStr> {
    // SAFETY: reads one word. The loader allocates before libc sets it.
    let mut next = if is_before_constructors() { initial_variables() } else { unsafe { environ } };
    // SAFETY: either list holds C strings and ends with a null.
    core::iter::from_fn(move || unsafe {
        let entry = (*next).as_ref()?;
        next = next.add(1);
        Some(CStr::from_ptr(entry))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_auxiliary_entry_keeps_errno() {
        // SAFETY: this thread's `errno`.
        let errno = unsafe { &*libc::__errno_location().cast::<core::cell::Cell<i32>>() };
        errno.set(libc::EDOM);
        assert_eq!((auxiliary(12345), errno.get()), (0, libc::EDOM));
        assert_eq!(auxiliary(libc::AT_PAGESZ), crate::pages::PAGE);
    }
}
