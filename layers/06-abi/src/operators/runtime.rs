//! The C++ runtime that the caller of `operator new` uses.

use core::ffi::CStr;
use opnew_sys::bound_address;
use opnew_sys::elf::{self, Module};
use opnew_unwind::foreign_callers;

#[derive(Clone, Copy)]
pub enum CxxRuntime {
    /// It was there when this library was linked or loaded.
    Bound,
    /// It came later, with a plug-in or a Python extension, and is found through that module.
    Late(Option<Module>),
}

macro_rules! symbols {
    ($($method:ident = $name:literal,)*) => {$(
        pub fn $method(self) -> Option<usize> {
            const NAME: &CStr = match CStr::from_bytes_with_nul(concat!($name, "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => panic!("a symbol's name has no zero in it"),
            };
            match self {
                Self::Bound => bound_address!($name),
                Self::Late(caller) => late_symbol(caller, NAME),
            }
        }
    )*};
}

impl CxxRuntime {
    pub fn of_caller() -> Self {
        if Self::Bound.personality().is_some() || Self::Bound.get_new_handler().is_some() {
            return Self::Bound;
        }
        // SAFETY: the walk ends here.
        Self::Late(unsafe { foreign_callers() }.next().map(|(_, module)| module))
    }

    symbols! {
        personality = "__gxx_personality_v0",
        throw = "__cxa_throw",
        begin_catch = "__cxa_begin_catch",
        end_catch = "__cxa_end_catch",
        get_new_handler = "_ZSt15get_new_handlerv",
        bad_alloc_type = "_ZTISt9bad_alloc",
        bad_alloc_vtable = "_ZTVSt9bad_alloc",
        exception_type = "_ZTISt9exception",
        derived_class_vtable = "_ZTVN10__cxxabiv120__si_class_type_infoE",
    }
}

fn late_symbol(caller: Option<Module>, name: &CStr) -> Option<usize> {
    caller.and_then(|caller| caller.symbol_in_scope(name)).or_else(|| elf::foreign_symbol(name))
}
