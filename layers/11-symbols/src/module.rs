//! One executable or shared library, whose parts are read when they are first needed.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::Object;
use rustc_hash::FxHashSet;

use crate::demangle::{demangle_type, is_mangled};
use crate::dwarf::{Call, DebugInfo};
use crate::elf::{self, Elf};
use crate::rtti::Relocations;
use crate::symbol_table::{Symbol, SymbolTable};
use crate::{debug_file, origin};

pub(crate) struct Module {
    pub name: Arc<str>,
    path: PathBuf,
    build_id: Box<[u8]>,
    reads_lines: bool,
    binary: OnceCell<Result<&'static Elf, String>>,
    separate: OnceCell<Option<(PathBuf, &'static Elf)>>,
    symbols: OnceCell<SymbolTable>,
    debug_info: OnceCell<Option<DebugInfo>>,
    relocations: OnceCell<Relocations>,
    polymorphic: OnceCell<FxHashSet<String>>,
    links_opnew: OnceCell<bool>,
}

impl Module {
    pub fn new(path: &Path, build_id: &[u8], reads_lines: bool) -> Self {
        Self {
            name: path.to_string_lossy().into(),
            path: path.to_owned(),
            build_id: build_id.into(),
            reads_lines,
            binary: OnceCell::new(),
            separate: OnceCell::new(),
            symbols: OnceCell::new(),
            debug_info: OnceCell::new(),
            relocations: OnceCell::new(),
            polymorphic: OnceCell::new(),
            links_opnew: OnceCell::new(),
        }
    }

    /// The calls that are active at `address`, innermost first; at least one.
    pub fn calls(&self, address: u64) -> Vec<Call<'_>> {
        let mut calls = self.debug_info().map(|info| info.calls(address)).unwrap_or_default();
        let mut outermost = calls.pop().unwrap_or_default();
        if !outermost.name.as_deref().is_some_and(is_mangled)
            && let Some(symbol) = self.symbol(address)
        {
            outermost.name = Some(symbol.name.into());
        }
        calls.push(outermost);
        calls
    }

    pub fn symbol(&self, address: u64) -> Option<Symbol> {
        self.symbols().containing(address)
    }

    /// Whether the module defines a vtable for the demangled `class`.
    pub fn has_vtable(&self, class: &str) -> bool {
        let classes = || self.symbols().names().filter_map(|symbol| symbol.strip_prefix("_ZTV"));
        self.polymorphic.get_or_init(|| classes().map(demangle_type).collect()).contains(class)
    }

    /// The contents of the file from `address` to the end of its segment.
    pub fn bytes_from(&self, address: u64) -> Option<&'static [u8]> {
        crate::rtti::bytes_from(self.binary()?, address)
    }

    /// The mangled class of the objects whose first word is `vtable`.
    pub fn class_name(&self, vtable: u64) -> Option<&'static str> {
        // The pointer lies at least two words into the table, and past its end if it has no functions.
        match self.symbol(vtable.checked_sub(1)?) {
            Some(symbol) => {
                symbol.name.strip_prefix("_ZTV").filter(|_| vtable - symbol.start >= 16)
            }
            None => {
                let file = self.binary()?;
                self.relocations.get_or_init(|| Relocations::read(file)).class_name(
                    file,
                    self.symbols(),
                    vtable,
                )
            }
        }
    }

    /// Whether a copy of opnew's allocator was linked into this module.
    pub fn links_opnew(&self) -> bool {
        *self.links_opnew.get_or_init(|| self.symbols().names().any(origin::marks_linked_copy))
    }

    pub fn is_opnew_entry(&self, address: u64) -> bool {
        self.binary().is_some_and(|file| elf::is_opnew_entry(file, address))
    }

    /// Why addresses in this module stayed without names, if they did.
    pub fn problem(&self) -> Option<String> {
        let cause = self.binary.get()?.as_ref().err()?;
        self.separate().is_none().then(|| format!("no names for {}: {cause}", self.name))
    }

    fn binary(&self) -> Option<&'static Elf> {
        let open = || match elf::open(&self.path) {
            Ok(file) if self.build_id.is_empty() || *self.build_id == *elf::build_id(&file) => {
                Ok(elf::keep(file))
            }
            Ok(_) => Err("it was rebuilt after the program loaded it".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        self.binary.get_or_init(open).as_ref().ok().copied()
    }

    fn separate(&self) -> Option<&(PathBuf, &'static Elf)> {
        let find = || match self.binary() {
            Some(file) if file.has_debug_symbols() => None,
            binary => debug_file::separate(&self.path, &self.build_id, binary)
                .map(|(path, file)| (path, elf::keep(file))),
        };
        self.separate.get_or_init(find).as_ref()
    }

    fn symbols(&self) -> &SymbolTable {
        let files = || self.binary().into_iter().chain(self.separate().map(|&(_, file)| file));
        self.symbols.get_or_init(|| SymbolTable::read(files()))
    }

    fn debug_info(&self) -> Option<&DebugInfo> {
        let load = || match self.separate() {
            _ if !self.reads_lines => None,
            Some((path, file)) => DebugInfo::load(&self.path, path, file),
            None => DebugInfo::load(&self.path, &self.path, self.binary()?),
        };
        self.debug_info.get_or_init(load).as_ref()
    }
}
