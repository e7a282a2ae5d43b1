//! The `malloc` of a process that the archive came into inside a library, without replacing it.
//!
//! The library's blocks reach that `free`, exceptions among them, and it may be unloaded. So it
//! keeps no heap of its own but for separate heaps.

use super::{Foreign, Functions, glibc};
use crate::replacements;
use opnew_sys::elf::{self, Module};

pub struct Incumbent;

impl Incumbent {
    /// For a copy that has found no host, not even itself, and so is not `libopnew.so`.
    pub fn is_present() -> bool {
        let is_foreign = |malloc| Module::own().is_some_and(|own| !own.contains(malloc));
        replacements::defines_entry_points()
            && elf::startup_symbol(c"malloc").is_some_and(is_foreign)
            && Self::functions().is_some()
    }
}

impl Foreign for Incumbent {
    const IS_WATCHING: bool = false;

    fn functions() -> Option<&'static Functions> {
        static FUNCTIONS: Functions = Functions::new();
        FUNCTIONS.find(glibc::NAMES, elf::startup_symbol)
    }
}
