//! Names the class of a vtable in a stripped module, from its run-time type information.

use std::ffi::CStr;

use object::{Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use rustc_hash::FxHashMap;

use crate::elf::Elf;
use crate::symbol_table::SymbolTable;

const WORD: u64 = 8;

/// What a pointer in a module's data will hold once the module is loaded.
#[derive(Clone, Copy)]
enum Pointer {
    Local(u64),
    Symbol(&'static str),
}

/// The pointers that the loader fills in, by their address.
pub(crate) struct Relocations(FxHashMap<u64, Pointer>);

impl Relocations {
    pub fn read(file: &Elf) -> Self {
        let symbols = file.dynamic_symbol_table();
        let pointers =
            file.dynamic_relocations().into_iter().flatten().filter_map(|(address, relocation)| {
                let pointer = match relocation.target() {
                    RelocationTarget::Symbol(index) => {
                        Pointer::Symbol(symbols?.symbol_by_index(index).ok()?.name().ok()?)
                    }
                    _ if relocation.has_implicit_addend() => return None,
                    _ => Pointer::Local(relocation.addend() as u64),
                };
                Some((address, pointer))
            });
        Self(pointers.collect())
    }

    /// The mangled class of the objects whose first word is `vtable`.
    ///
    /// The Itanium ABI puts a pointer to the `type_info` just before that address. A `type_info`
    /// starts with its own vtable pointer, followed by a pointer to the name.
    pub fn class_name(
        &self,
        file: &Elf,
        symbols: &SymbolTable,
        vtable: u64,
    ) -> Option<&'static str> {
        let type_info = match self.pointer(file, vtable.checked_sub(WORD)?)? {
            Pointer::Symbol(name) => return name.strip_prefix("_ZTI"),
            Pointer::Local(address) => address,
        };
        let kind = match self.pointer(file, type_info)? {
            Pointer::Symbol(name) => name,
            Pointer::Local(address) => symbols.containing(address)?.name,
        };
        if !(kind.starts_with("_ZTVN10__cxxabiv1") && kind.ends_with("class_type_infoE")) {
            return None;
        }
        match self.pointer(file, type_info + WORD)? {
            Pointer::Symbol(name) => name.strip_prefix("_ZTS"),
            Pointer::Local(address) => {
                CStr::from_bytes_until_nul(bytes_from(file, address)?).ok()?.to_str().ok()
            }
        }
    }

    fn pointer(&self, file: &Elf, address: u64) -> Option<Pointer> {
        let stored =
            || Some(Pointer::Local(u64::from_le_bytes(*bytes_from(file, address)?.first_chunk()?)));
        self.0.get(&address).copied().or_else(stored)
    }
}

pub(crate) fn bytes_from(file: &Elf, address: u64) -> Option<&'static [u8]> {
    file.segments().find_map(|segment| {
        let offset = usize::try_from(address.checked_sub(segment.address())?).ok()?;
        segment.data().ok()?.get(offset..).filter(|bytes| !bytes.is_empty())
    })
}
