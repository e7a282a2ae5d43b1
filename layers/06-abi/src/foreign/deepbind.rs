//! Plug-ins opened with `RTLD_DEEPBIND`.
//!
//! They bind to libc's `free` and pass over ours, so they would hand our blocks to glibc. Before the
//! first of them loads, the symbol tables of libc and the C++ runtime are made to name ours. Unlike
//! rebinding the plug-in afterwards, this also covers its constructors and its own libraries.

use super::glibc;
use core::ffi::{CStr, c_int};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use opnew_sys::elf::{self, Module};
use opnew_sys::lock::Lock;
use opnew_sys::pages::PAGE;
use opnew_sys::stderr;
use rustix::mm::{MprotectFlags, mprotect};

const RUNTIMES: [&[u8]; 3] = [b"libc.so.", b"libstdc++.so.", b"libc++"];

/// Does what must come before `dlopen(_, flags)`, and returns the real `dlopen`. The caller jumps
/// there, since the loader searches the paths of whichever module it is called from.
pub fn dlopen(flags: c_int, exported_names: &[&str]) -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    static PATCHING: Lock<()> = Lock::new(());
    if flags & libc::RTLD_DEEPBIND != 0
        && let Some(own) = elf::find_module(|module| module.is_own().then_some(module))
        && crate::owns_free()
    {
        glibc::functions();
        elf::find_module(|module| {
            if RUNTIMES.iter().any(|runtime| module.file_name().starts_with(runtime)) {
                let _one_at_a_time = PATCHING.lock();
                let names = exported_names
                    .iter()
                    .flat_map(|name| CStr::from_bytes_with_nul(name.as_bytes()));
                names.for_each(|name| _ = redirect(module, name, own));
            }
            None::<()>
        });
    }
    if NEXT.load(Relaxed) == 0 {
        // SAFETY: looks a name up, outside `malloc`.
        NEXT.store(unsafe { libc::dlsym(libc::RTLD_NEXT, c"dlopen".as_ptr()) } as usize, Relaxed);
    }
    match NEXT.load(Relaxed) {
        0 => stderr::die(format_args!(
            "no library after opnew defines dlopen; link -lopnew before -lc"
        )),
        next => next,
    }
}

fn redirect(module: Module, name: &CStr, own: Module) -> Option<()> {
    let (entry, target) = (module.symbol_entry(name)?.cast_mut(), own.symbol(name)?);
    if module.symbol(name) == Some(target) {
        return Some(());
    }
    // SAFETY: the entry is in the module's symbol table.
    let value = unsafe { &raw mut (*entry).st_value };
    let segment = module.segment_at(value as usize)?;
    let mut access = MprotectFlags::READ;
    access.set(MprotectFlags::WRITE, segment.p_flags & libc::PF_W != 0);
    access.set(MprotectFlags::EXEC, segment.p_flags & libc::PF_X != 0);
    let page = (value as usize / PAGE * PAGE) as *mut _;
    // SAFETY: the page stays readable, and one aligned store changes the value at once.
    unsafe {
        mprotect(page, PAGE, access | MprotectFlags::WRITE).ok()?;
        value.write_volatile(target.wrapping_sub(module.bias) as u64);
        mprotect(page, PAGE, access).ok()
    }
}
