//! Handlers for the child of a `fork`.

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

/// glibc may allocate here, once it holds 48 handlers.
pub fn in_every_child(handler: extern "C" fn()) {
    // SAFETY: the libraries are never unloaded.
    unsafe { __register_atfork(None, None, Some(handler), core::ptr::null_mut()) };
}
