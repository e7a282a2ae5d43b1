//! Handlers for `fork`. glibc may allocate as one is added, once it holds 48.

use core::ffi::c_void;

type Handler = Option<extern "C" fn()>;

unsafe extern "C" {
    // `pthread_atfork` is this with the caller's module handle, which these libraries have none of.
    fn __register_atfork(
        prepare: Handler,
        parent: Handler,
        child: Handler,
        module: *mut c_void,
    ) -> i32;
}

/// Runs `after` in both the parent and the child.
pub fn around(before: extern "C" fn(), after: extern "C" fn()) {
    // SAFETY: the libraries are never unloaded.
    unsafe { __register_atfork(Some(before), Some(after), Some(after), core::ptr::null_mut()) };
}

pub fn in_every_child(handler: extern "C" fn()) {
    // SAFETY: the libraries are never unloaded.
    unsafe { __register_atfork(None, None, Some(handler), core::ptr::null_mut()) };
}
