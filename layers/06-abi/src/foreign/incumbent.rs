//! The `malloc` that the process would use without this copy of opnew, where blocks could reach it.
//!
//! The copy then keeps no heap of its own but for separate heaps.

use super::{Foreign, Functions, glibc};
use crate::replacements;
use core::ffi::CStr;
use opnew_sys::elf::{self, Module};
use opnew_sys::stderr;

pub struct Incumbent;

/// Whether `name` is a call of jemalloc, mimalloc or gperftools that may be given a block from
/// `malloc`, or return one for `free`.
pub fn is_rivals_call(name: &[u8]) -> bool {
    name.ends_with(b"allocx") && name != b"nallocx"
        || [b"mi_", b"tc_"]
            .iter()
            .any(|prefix| name.strip_prefix(*prefix).is_some_and(moves_blocks))
}

fn moves_blocks(call: &[u8]) -> bool {
    [&b"malloc"[..], b"calloc", b"zalloc", b"realloc", b"free", b"free_sized", b"new", b"delete"]
        .contains(&call)
}

static FUNCTIONS: Functions = Functions::new();

impl Incumbent {
    /// For a copy that has found no other. `is_library` is true of `libopnew.so`.
    pub fn must_serve(is_library: bool) -> bool {
        let Some(own) = Module::own().filter(|_| replacements::defines_entry_points()) else {
            return false;
        };
        let came_late = elf::startup_symbol(c"malloc").is_some_and(|malloc| !own.contains(malloc));
        // A plug-in opened with `RTLD_DEEPBIND` calls the library's `malloc`, and libc its own `realloc`.
        if came_late && (!is_library || own.contains(replacements::bound_malloc() as usize)) {
            return FUNCTIONS.find(glibc::NAMES, elf::startup_symbol).is_some();
        }
        // Beside the archive, a program's own `free` may pass blocks on to libc's.
        let is_bypassed = !is_library && !replacements::owns_free()
            || hidden_rivals_call().inspect(announce_rival).is_some();
        is_bypassed && FUNCTIONS.find(glibc::NAMES, |name| Some(hidden(name)?.1)).is_some()
    }
}

/// The definition that this copy stands in front of, and its module.
fn hidden(name: &CStr) -> Option<(&'static Module, usize)> {
    elf::startup_modules_after_own().find_map(|module| Some((module, module.symbol(name)?)))
}

/// An allocator library that opnew hides, and the call by which the process goes past `malloc` to it.
pub(super) fn hidden_rivals_call() -> Option<(&'static Module, &'static CStr)> {
    let (rival, _) =
        hidden(c"malloc").filter(|(module, _)| !module.file_name().starts_with(b"libc.so"))?;
    let mut imports = elf::startup_modules().iter().flat_map(Module::imports);
    let call = imports.find(|name| is_rivals_call(name.to_bytes()) && rival.symbol(name).is_some());
    Some((rival, call?))
}

fn announce_rival((rival, call): &(&Module, &CStr)) {
    stderr::write(format_args!(
        "opnew: leaving allocation to {:?}, because the program calls its {call:?}\n",
        rival.name
    ))
}

impl Foreign for Incumbent {
    const IS_WATCHING: bool = false;

    fn functions() -> Option<&'static Functions> {
        FUNCTIONS.found()
    }
}
