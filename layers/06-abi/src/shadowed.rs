//! Operators that one of the program's libraries defines, and that opnew's hide from the loader.
//!
//! They are replacements all the same: the library may bind to them directly, or count on them.

use crate::host::Host;
use crate::replacements::Operator;
use core::ffi::CStr;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use opnew_sys::elf::{self, Module};

const NEW_FORMS: usize = 8;

/// Each kind in the order of its `Variant`s.
const NAMES: [&CStr; 20] = [
    c"_Znwm",
    c"_Znam",
    c"_ZnwmSt11align_val_t",
    c"_ZnamSt11align_val_t",
    c"_ZnwmRKSt9nothrow_t",
    c"_ZnamRKSt9nothrow_t",
    c"_ZnwmSt11align_val_tRKSt9nothrow_t",
    c"_ZnamSt11align_val_tRKSt9nothrow_t",
    c"_ZdlPv",
    c"_ZdaPv",
    c"_ZdlPvSt11align_val_t",
    c"_ZdaPvSt11align_val_t",
    c"_ZdlPvRKSt9nothrow_t",
    c"_ZdaPvRKSt9nothrow_t",
    c"_ZdlPvSt11align_val_tRKSt9nothrow_t",
    c"_ZdaPvSt11align_val_tRKSt9nothrow_t",
    c"_ZdlPvm",
    c"_ZdaPvm",
    c"_ZdlPvmSt11align_val_t",
    c"_ZdaPvmSt11align_val_t",
];

/// A library's version of each of [`NAMES`], or zero.
static FOUND: [AtomicUsize; 20] = [const { AtomicUsize::new(0) }; _];

/// The four operators of each kind that the others are defined by.
pub fn basic_names() -> impl Iterator<Item = &'static CStr> {
    NAMES[..4].iter().chain(&NAMES[NEW_FORMS..][..4]).copied()
}

/// Whether there are any. opnew is meant to override an allocator or a C++ runtime, and so also
/// whatever the loader would search after one.
pub fn survey() -> bool {
    // The standard wants one of these beside any other form.
    let libraries = elf::startup_modules_after_own()
        .filter(|module| basic_names().any(|name| module.symbol(name).is_some()))
        .filter(|module| module.symbol(Host::SYMBOL).is_none())
        .take_while(|module| module.symbol(c"malloc").is_none() && !has_stock_operators(module));
    let mut any = false;
    for library in libraries {
        for (slot, name) in FOUND.iter().zip(NAMES) {
            let _ = slot.compare_exchange(0, library.symbol(name).unwrap_or(0), Relaxed, Relaxed);
        }
        any = true;
    }
    any
}

/// A runtime's `operator new` brings `std::get_new_handler` with it, also in a static link. libc++
/// may keep the two in different libraries.
fn has_stock_operators(module: &Module) -> bool {
    module.symbol(c"_ZSt15get_new_handlerv").is_some() || module.file_name().starts_with(b"libc++")
}

/// A library's version of exactly this form, once [`survey`] has run.
#[inline]
pub fn form(operator: Operator, variant: usize) -> Option<usize> {
    let first = if matches!(operator, Operator::New) { 0 } else { NEW_FORMS };
    Some(FOUND.get(first + variant)?.load(Relaxed)).filter(|&address| address != 0)
}
