//! Under a sanitizer or Valgrind, opnew passes every block on, so that the tool sees them all.

use super::{Foreign, Functions, Operator, glibc};
use crate::Form;
use core::ffi::CStr;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use opnew_sys::bound_address;
use opnew_sys::elf::{self, Module};

pub struct Debugger;

/// The plain and the aligned form.
const NEW: [&CStr; 2] = [c"_ZnwmRKSt9nothrow_t", c"_ZnwmSt11align_val_tRKSt9nothrow_t"];
const DELETE: [&CStr; 2] = [c"_ZdlPv", c"_ZdlPvSt11align_val_t"];

/// The program may release the header's blocks with `delete`, and the tool checks the pairing.
/// So they come from the `operator new` that the tool has put, or catches, in front of ours.
fn operator(form: Form, align: usize, names: [&CStr; 2]) -> Option<Operator> {
    static FOUND: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; _];
    let name =
        matches!(form, Form::Pool | Form::Region).then_some(names[usize::from(align > 0)])?;
    let found = &FOUND[2 * usize::from(names == DELETE) + usize::from(align > 0)];
    if found.load(Relaxed) == 0 {
        found.store(elf::find_module(|module| module.symbol(name))?, Relaxed);
    }
    // SAFETY: each of the four takes at most two words that matter.
    unsafe { core::mem::transmute::<usize, Option<Operator>>(found.load(Relaxed)) }
}

pub(super) fn has_sanitizer() -> bool {
    bound_address!("__sanitizer_get_allocated_size").is_some()
}

impl Debugger {
    pub fn is_present() -> bool {
        Self::functions().is_some()
    }
}

impl Foreign for Debugger {
    const IS_WATCHING: bool = true;

    fn operator_new(form: Form, align: usize) -> Option<Operator> {
        operator(form, align, NEW)
    }

    fn operator_delete(form: Form, align: usize) -> Option<Operator> {
        operator(form, align, DELETE)
    }

    fn functions() -> Option<&'static Functions> {
        static SANITIZER: Functions = Functions::new();
        static VALGRIND: Functions = Functions::new();
        if has_sanitizer() {
            let names = [
                c"__interceptor_memalign",
                c"__interceptor_free",
                c"__interceptor_realloc",
                c"__interceptor_malloc_usable_size",
                c"__interceptor_malloc",
                c"__interceptor_calloc",
            ];
            return SANITIZER.find(names, |name| elf::find_module(|module| module.symbol(name)));
        }
        // Valgrind catches calls to glibc's functions. Only its tools that do so load a library.
        let is_tool = |module: Module| {
            let name = module.file_name();
            (name.starts_with(b"vgpreload_") && !name.starts_with(b"vgpreload_core")).then_some(())
        };
        if !VALGRIND.found.load(Relaxed) {
            elf::find_module(is_tool)?;
        }
        VALGRIND.find(glibc::NAMES, glibc::symbol)
    }
}
