//! Handlers for `fork`. glibc may allocate as one is added, once it holds 48.

use crate::bound_address;

type Handler = Option<extern "C" fn()>;

unsafe extern "C" {
    // `pthread_atfork` is this with the caller's module handle, and does not link without one.
    fn __register_atfork(prepare: Handler, parent: Handler, child: Handler, module: usize) -> i32;
}

pub fn in_every_child(handler: extern "C" fn()) {
    let module = bound_address!(hidden "__dso_handle").unwrap_or(0);
    // SAFETY: glibc drops the handler when that module is unloaded. opnew's own libraries have no
    // handle, and stay loaded.
    unsafe { __register_atfork(None, None, Some(handler), module) };
}
