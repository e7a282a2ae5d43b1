//! The functions and variables that a module's symbol tables name.

use object::read::elf::ElfSymbol64;
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};

use crate::elf::Elf;

type Entry = ElfSymbol64<'static, 'static, LittleEndian>;

#[derive(Clone, Copy)]
pub(crate) struct Symbol {
    pub name: &'static str,
    pub start: u64,
}

/// Sorted by address. Names are read on demand: a large library has megabytes of them.
pub(crate) struct SymbolTable(Vec<(u64, Entry)>);

impl SymbolTable {
    pub fn read(files: impl Iterator<Item = &'static Elf>) -> Self {
        let mut entries: Vec<_> = files
            .flat_map(|file| file.symbols().chain(file.dynamic_symbols()))
            .filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
            .filter(|symbol| !symbol.is_undefined() && symbol.size() > 0)
            .map(|symbol| (symbol.address(), symbol))
            .collect();
        entries.sort_unstable_by_key(|&(start, _)| start);
        Self(entries)
    }

    /// Never merely the nearest symbol, which in a stripped module is some other function.
    pub fn containing(&self, address: u64) -> Option<Symbol> {
        let before = &self.0[..self.0.partition_point(|&(start, _)| start <= address)];
        let &(start, _) = before.last()?;
        let aliases = before.iter().rev().take_while(|&&(other, _)| other == start);
        // Of several aliases, the one that callers write is exported and plain: `strdup`, not `__GI___strdup`.
        let (entry, name) =
            aliases.filter_map(|(_, entry)| Some((entry, name_of(entry)?))).min_by_key(
                |&(entry, name)| (entry.is_local(), name.starts_with('_'), name.len(), name),
            )?;
        (address - start < entry.size()).then_some(Symbol { name, start })
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().filter_map(|(_, entry)| name_of(entry))
    }
}

fn name_of(entry: &Entry) -> Option<&'static str> {
    entry.name().ok()?.split('@').next()
}
