//! The functions and variables that a module's symbol tables name.

use object::{Object, ObjectSymbol, SymbolKind};

use crate::elf::Elf;

#[derive(Clone, Copy)]
pub(crate) struct Symbol {
    pub name: &'static str,
    pub start: u64,
    size: u64,
}

/// Sorted by address, with one name for each.
pub(crate) struct SymbolTable(Vec<Symbol>);

impl SymbolTable {
    pub fn read<'a>(files: impl Iterator<Item = &'a Elf>) -> Self {
        let mut ranked: Vec<_> = files
            .flat_map(|file| file.symbols().chain(file.dynamic_symbols()))
            .filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
            .filter(|symbol| !symbol.is_undefined() && symbol.size() > 0)
            .filter_map(|symbol| {
                let name = symbol.name().ok()?.split('@').next()?;
                Some((
                    symbol.is_local(),
                    Symbol { name, start: symbol.address(), size: symbol.size() },
                ))
            })
            .collect();
        // Of several aliases, the one that callers write is exported and plain: `strdup`, not `__GI___strdup`.
        ranked.sort_unstable_by_key(|&(local, Symbol { name, start, .. })| {
            (start, local, name.starts_with('_'), name.len(), name)
        });
        ranked.dedup_by_key(|(_, symbol)| symbol.start);
        Self(ranked.into_iter().map(|(_, symbol)| symbol).collect())
    }

    /// Never merely the nearest symbol, which in a stripped module is some other function.
    pub fn containing(&self, address: u64) -> Option<Symbol> {
        let symbol =
            self.0[self.0.partition_point(|symbol| symbol.start <= address).checked_sub(1)?];
        (address - symbol.start < symbol.size).then_some(symbol)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|symbol| symbol.name)
    }
}
