//! Finds an `operator new` that no preloaded library can replace or even see.

use std::path::Path;

use object::{Object, ObjectSymbol};

use crate::elf;

/// Whether a program has a private copy of `operator new`, as `-static-libstdc++` gives it.
pub fn hides_operator_new(program: &Path) -> bool {
    let Ok(file) = elf::open(program) else { return false };
    // Every `operator new` can throw, so most C programs are ruled out at once.
    file.section_by_name(".gcc_except_table").is_some()
        && !elf::links_opnew(&file)
        && !file.dynamic_symbols().any(|symbol| symbol.name().is_ok_and(|name| name == "_Znwm"))
        && match file.symbol_table() {
            Some(_) => file.symbol_by_name("_Znwm").is_some(),
            None => memchr::memmem::find(elf::section(&file, ".rodata"), b"St9bad_alloc").is_some(),
        }
}
