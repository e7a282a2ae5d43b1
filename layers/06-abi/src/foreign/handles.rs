//! Lookups that start from a library's handle: `dlsym`, and plug-ins opened with `RTLD_DEEPBIND`.
//!
//! They find libc's `free` and pass over ours, so they would hand our blocks to glibc. Before the
//! first handle is given out, libc's symbol table is made to name ours. Unlike rebinding a plug-in
//! afterwards, this also covers its constructors and its own libraries.

use super::glibc;
use crate::replacements;
use core::ffi::{CStr, c_int};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};
use opnew_sys::elf::{self, Module};
use opnew_sys::pages::PAGE;
use opnew_sys::stderr;
use rustix::mm::{MprotectFlags, mprotect};

const LIBC: &[u8] = b"libc.so.";

/// These are enough for safety, since glibc's blocks find their way back. libc's `reallocarray`
/// and the runtimes' `delete` call them by name.
const TAKE_BLOCKS: [&CStr; 6] =
    [c"free", c"cfree", c"__libc_free", c"realloc", c"__libc_realloc", c"malloc_usable_size"];

/// Does what must come before `opener` is called with `flags`, and returns the real one. The caller
/// jumps there, since the loader searches the paths of whichever module it is called from.
pub fn before_opening(opener: &CStr, flags: c_int, exported_names: &[&str]) -> usize {
    protect_blocks();
    // So that the plug-in is served, checked and profiled like the rest of the program.
    if flags & libc::RTLD_DEEPBIND != 0 {
        let names =
            exported_names.iter().flat_map(|name| CStr::from_bytes_with_nul(name.as_bytes()));
        // A library's own operator may look up the runtime's, and must not get ours, which calls it.
        let runtimes: &[&[u8]] = match replacements::any() {
            true => &[LIBC],
            false => &[LIBC, b"libstdc++.so.", b"libc++"],
        };
        redirect_all(runtimes, names);
    }
    // SAFETY: looks a name up, outside `malloc`.
    match unsafe { libc::dlsym(libc::RTLD_NEXT, opener.as_ptr()) } as usize {
        0 => stderr::die(format_args!(
            "no library after opnew defines {opener:?}; link -lopnew before -lc"
        )),
        next => next,
    }
}

/// Keeps our blocks from glibc's functions, whichever way those are found from now on.
pub fn protect_blocks() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.load(Acquire) {
        redirect_all(&[LIBC], TAKE_BLOCKS.into_iter());
        IS_DONE.store(true, Release);
    }
}

fn redirect_all<'a>(libraries: &[&[u8]], names: impl Iterator<Item = &'a CStr> + Clone) {
    let Some(own) = Module::own().filter(|_| crate::owns_free()) else { return };
    glibc::functions();
    // The loader's lock keeps two threads from changing the protection of one page.
    elf::find_with_thread_block(|module, _| {
        if libraries.iter().any(|library| module.file_name().starts_with(library)) {
            names.clone().for_each(|name| _ = redirect(module, name, own));
        }
        None::<()>
    });
}

fn redirect(module: Module, name: &CStr, own: Module) -> Option<()> {
    // An executable exports only the names that libc still offers to new programs.
    let target = own.symbol(if name == c"cfree" { c"free" } else { name })?;
    let (entry, offset) =
        (module.symbol_entry(name)?.cast_mut(), target.wrapping_sub(module.bias) as u64);
    // SAFETY: the entry is in the module's symbol table.
    let (value, old) = unsafe { (&raw mut (*entry).st_value, (*entry).st_value) };
    if old == offset {
        return Some(());
    }
    let segment = module.segment_at(value as usize)?;
    let mut access = MprotectFlags::READ;
    access.set(MprotectFlags::WRITE, segment.p_flags & libc::PF_W != 0);
    access.set(MprotectFlags::EXEC, segment.p_flags & libc::PF_X != 0);
    let page = (value as usize / PAGE * PAGE) as *mut _;
    // SAFETY: the page stays readable, and one aligned store changes the value at once.
    unsafe {
        mprotect(page, PAGE, access | MprotectFlags::WRITE).ok()?;
        value.write_volatile(offset);
        mprotect(page, PAGE, access).ok()
    }
}
