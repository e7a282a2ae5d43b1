//! Environment variables, readable before libc has initialised itself.

use core::ffi::{CStr, c_char};

unsafe extern "C" {
    static environ: *const *const c_char;
    static __libc_stack_end: *const usize;
}

/// The value of the variable `name`. Set-uid and set-gid programs see none.
pub fn variable(name: &str) -> Option<&'static CStr> {
    // SAFETY: `getauxval` only reads what the kernel passed to the process.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        return None;
    }
    entries().find_map(|entry| {
        let value = entry.to_bytes_with_nul().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
        CStr::from_bytes_with_nul(value).ok()
    })
}

fn entries() -> impl Iterator<Item = &'static CStr> {
    // SAFETY: the loader allocates before libc sets `environ`. The initial stack then holds
    // argc, the arguments, a null, and the environment.
    let mut next = unsafe {
        if environ.is_null() { __libc_stack_end.add(*__libc_stack_end + 2).cast() } else { environ }
    };
    // SAFETY: either list holds C strings and ends with a null.
    core::iter::from_fn(move || unsafe {
        let entry = (*next).as_ref()?;
        next = next.add(1);
        Some(CStr::from_ptr(entry))
    })
}
