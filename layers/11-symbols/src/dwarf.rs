//! Reads lines and inlined calls from DWARF, wherever its parts lie.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, SectionId};

use crate::debug_file;
use crate::demangle::is_mangled;
use crate::elf::{self, Elf};
use crate::scopes::Scopes;

pub(crate) type Reader = gimli::EndianSlice<'static, gimli::LittleEndian>;

/// What the debug information says of one call.
#[derive(Default)]
pub(crate) struct Call<'a> {
    /// Mangled where the compiler recorded that.
    pub name: Option<Cow<'static, str>>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

pub(crate) struct DebugInfo {
    context: Context<Reader>,
    module_path: PathBuf,
    package: OnceCell<Option<DwarfPackage<Reader>>>,
    scopes: Scopes,
}

impl DebugInfo {
    /// Reads the DWARF of the module at `module_path` from `file`, which lies at `file_path`.
    pub fn load(module_path: &Path, file_path: &Path, file: &Elf) -> Option<Self> {
        let mut dwarf = Dwarf::load(|id| section(file, id, Some(id.name()))).ok()?;
        if let Some(shared) = debug_file::supplementary(file_path, file) {
            dwarf.load_sup(|id| section(&shared, id, Some(id.name()))).ok()?;
        }
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        Some(Self {
            context: Context::from_dwarf(dwarf).ok()?,
            module_path: module_path.to_owned(),
            package: OnceCell::new(),
            scopes: Scopes::default(),
        })
    }

    /// The calls that are active at `address`, innermost first.
    pub fn calls(&self, address: u64) -> Vec<Call<'_>> {
        let mut calls = Vec::new();
        let Ok(mut frames) = self.complete(self.context.find_frames(address)) else { return calls };
        let mut entries = Vec::new();
        while let Ok(Some(frame)) = frames.next() {
            let place = frame.location.as_ref();
            entries.push(frame.dw_die_offset);
            calls.push(Call {
                name: frame.function.map(|function| function.name.to_string_lossy()),
                file: place.and_then(|place| place.file),
                line: place.and_then(|place| place.line),
                column: place.and_then(|place| place.column),
            });
        }
        // GCC gives functions with internal linkage a bare name. The symbol table names the outermost.
        entries.pop();
        for (call, entry) in calls.iter_mut().zip(entries) {
            if call.name.as_deref().is_some_and(|name| !is_mangled(name))
                && let Some(entry) = entry
                && let Some(unit) = self.complete(self.context.find_dwarf_and_unit(address))
                && let Some(name) = self.scopes.qualified_name(unit, entry)
            {
                call.name = Some(name.into());
            }
        }
        calls
    }

    /// Finishes a lookup, loading the split units that it asks for.
    fn complete<L: LookupContinuation<Buf = Reader>>(
        &self,
        mut lookup: LookupResult<L>,
    ) -> L::Output {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    let unit = self.packaged_unit(&load).or_else(|| self.loose_unit(&load));
                    lookup = continuation.resume(unit.map(Arc::new));
                }
            }
        }
    }

    fn packaged_unit(&self, wanted: &SplitDwarfLoad<Reader>) -> Option<Dwarf<Reader>> {
        let package = self.package.get_or_init(|| {
            let file = elf::open(&self.module_path.with_added_extension("dwp")).ok()?;
            DwarfPackage::load(|id| section(&file, id, id.dwo_name()), Reader::default()).ok()
        });
        package.as_ref()?.find_cu(wanted.dwo_id, &wanted.parent).ok()?
    }

    fn loose_unit(&self, wanted: &SplitDwarfLoad<Reader>) -> Option<Dwarf<Reader>> {
        let as_path = |name: Reader| Path::new(OsStr::from_bytes(name.slice()));
        let name = as_path(wanted.path?);
        let where_built = as_path(wanted.comp_dir.unwrap_or_default()).join(name);
        let beside_module = self.module_path.with_file_name(name.file_name()?);
        [where_built, beside_module].iter().find_map(|path| {
            let file = elf::open(path).ok()?;
            let mut dwarf = Dwarf::load(|id| section(&file, id, id.dwo_name())).ok()?;
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            dwarf.make_dwo(&wanted.parent);
            (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
        })
    }
}

fn section(file: &Elf, id: SectionId, name: Option<&str>) -> gimli::Result<Reader> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    // These say nothing about calls, and decompressing them takes time.
    let needed = !matches!(
        id,
        DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes
    );
    let bytes = name.filter(|_| needed).map(|name| elf::section(file, name)).unwrap_or_default();
    Ok(Reader::new(bytes, gimli::LittleEndian))
}
