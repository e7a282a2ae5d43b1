//! Names the class of a vtable in a stripped module, from its run-time type information.

use std::ffi::CStr;

use object::{
    Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolIndex,
};

use crate::elf::Elf;
use crate::symbol_table::SymbolTable;

const WORD: u64 = 8;

/// What a pointer in a module's data will hold once the module is loaded.
#[derive(Clone, Copy)]
enum Pointer {
    Local(u64),
    Symbol(&'static str),
}

/// A [`Pointer`] whose symbol has not been read yet.
#[derive(Clone, Copy)]
enum Target {
    Local(u64),
    Symbol(SymbolIndex),
}

/// The pointers that the loader fills in, sorted by their address.
pub(crate) struct Relocations(Vec<(u64, Target)>);

impl Relocations {
    pub fn read(file: &Elf) -> Self {
        let relocations = file.dynamic_relocations().into_iter().flatten();
        let mut pointers: Vec<_> = relocations
            .filter_map(|(address, relocation)| match relocation.target() {
                RelocationTarget::Symbol(index) => Some((address, Target::Symbol(index))),
                _ if relocation.has_implicit_addend() => None,
                _ => Some((address, Target::Local(relocation.addend() as u64))),
            })
            .collect();
        // Linkers emit long sorted runs, which this sort finds.
        pointers.sort_by_key(|&(address, _)| address);
        Self(pointers)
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
        let Ok(at) = self.0.binary_search_by_key(&address, |&(address, _)| address) else {
            return Some(Pointer::Local(u64::from_le_bytes(
                *bytes_from(file, address)?.first_chunk()?,
            )));
        };
        Some(match self.0[at].1 {
            Target::Symbol(index) => Pointer::Symbol(
                file.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?,
            ),
            Target::Local(address) => Pointer::Local(address),
        })
    }
}

pub(crate) fn bytes_from(file: &Elf, address: u64) -> Option<&'static [u8]> {
    file.segments().find_map(|segment| {
        let offset = usize::try_from(address.checked_sub(segment.address())?).ok()?;
        segment.data().ok()?.get(offset..).filter(|bytes| !bytes.is_empty())
    })
}
