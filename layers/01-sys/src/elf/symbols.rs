//! Lookup in a loaded module's dynamic symbol table.

use super::Module;
use core::ffi::{CStr, c_char};
use core::iter::successors;
use libc::{Elf64_Rela, Elf64_Sym};

const DT_NULL: usize = 0;
const DT_NEEDED: usize = 1;
const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const STT_GNU_IFUNC: u8 = 10;
const VERSION_HIDDEN: u16 = 0x8000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    DefaultVersion,
    OldVersion,
    Undefined,
}

impl Module {
    /// The address of the default version of `name`, if this module defines and exports it.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the entry lies in the module's symbol table.
        let entry = unsafe { *self.find_entry(name, Wanted::DefaultVersion)? };
        let address = self.bias.wrapping_add(entry.st_value as usize);
        if entry.st_info & 0xf != STT_GNU_IFUNC {
            return Some(address);
        }
        // SAFETY: an indirect function's value is a resolver that takes no arguments.
        Some(unsafe { core::mem::transmute::<usize, extern "C" fn() -> usize>(address)() })
    }

    /// The table entry behind [`Module::symbol`], or else one that only old programs bind to.
    pub fn symbol_entry(&self, name: &CStr) -> Option<*const Elf64_Sym> {
        [Wanted::DefaultVersion, Wanted::OldVersion]
            .into_iter()
            .find_map(|wanted| self.find_entry(name, wanted))
    }

    /// Whether the module leaves `name` undefined, and yet gives it this address.
    pub(super) fn has_stub(&self, name: &CStr, address: usize) -> bool {
        // SAFETY: the entry lies in the module's symbol table.
        let is_stub = |entry: *const Elf64_Sym| unsafe { (*entry).st_value as usize == address };
        self.contains(address) && self.find_entry(name, Wanted::Undefined).is_some_and(is_stub)
    }

    fn find_entry(&self, name: &CStr, wanted: Wanted) -> Option<*const Elf64_Sym> {
        let symbols = self.table::<Elf64_Sym>(DT_SYMTAB)?;
        let strings = self.table::<c_char>(DT_STRTAB)?;
        let versions = self.table::<u16>(DT_VERSYM);
        // SAFETY: indices come from the hash table, and the loader relies on the same tables.
        unsafe {
            let matches = |&index: &usize| {
                let symbol = &*symbols.add(index);
                let is_old = versions.is_some_and(|all| *all.add(index) & VERSION_HIDDEN != 0);
                (symbol.st_shndx == 0) == (wanted == Wanted::Undefined)
                    && is_old == (wanted == Wanted::OldVersion)
                    && CStr::from_ptr(strings.add(symbol.st_name as usize)) == name
            };
            let index = match self.table(DT_GNU_HASH) {
                Some(table) => gnu_chain(table, name).find(matches),
                None => system_v_chain(self.table(DT_HASH)?, name).find(matches),
            };
            Some(symbols.add(index?))
        }
    }

    /// The names that this module leaves to others, some more than once.
    pub fn imports(&self) -> impl Iterator<Item = &'static CStr> {
        let lists = [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)].into_iter();
        let relocations = lists.filter_map(|(start, size)| {
            let count = self.dynamic_values(size).next()? / size_of::<Elf64_Rela>();
            // SAFETY: the loader has read the same list.
            Some(unsafe { core::slice::from_raw_parts(self.table::<Elf64_Rela>(start)?, count) })
        });
        let tables = self.table::<Elf64_Sym>(DT_SYMTAB).zip(self.table::<c_char>(DT_STRTAB));
        relocations.flatten().filter_map(move |relocation| {
            let ((symbols, strings), index) = (tables?, (relocation.r_info >> 32) as usize);
            // SAFETY: a relocation names an entry of the symbol table, or none by zero.
            unsafe {
                let symbol = (index != 0).then(|| *symbols.add(index))?;
                (symbol.st_shndx == 0).then(|| CStr::from_ptr(strings.add(symbol.st_name as usize)))
            }
        })
    }

    /// The names of the libraries that this module asks for.
    pub fn needed(&self) -> impl Iterator<Item = &'static CStr> {
        let strings = self.table::<c_char>(DT_STRTAB);
        // SAFETY: a `DT_NEEDED` value is an offset into the string table.
        let name = move |offset| Some(unsafe { CStr::from_ptr(strings?.add(offset)) });
        self.dynamic_values(DT_NEEDED).filter_map(name)
    }

    fn dynamic_values(&self, tag: usize) -> impl Iterator<Item = usize> {
        let entries = self.segments_of(libc::PT_DYNAMIC).flat_map(|segment| {
            let range = self.addresses(segment);
            // SAFETY: the dynamic segment is mapped, and holds pairs of tag and value.
            unsafe {
                core::slice::from_raw_parts(range.start as *const [usize; 2], range.len() / 16)
            }
        });
        entries
            .take_while(|entry| entry[0] != DT_NULL)
            .filter_map(move |entry| (entry[0] == tag).then_some(entry[1]))
    }

    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let value = self.dynamic_values(tag).next()?;
        // The loader adds the bias in place, unless the dynamic segment is read-only.
        Some(if self.contains(value) { value } else { value.wrapping_add(self.bias) } as *const T)
    }
}

/// Indices of the symbols in `name`'s bucket of a `DT_GNU_HASH` table.
unsafe fn gnu_chain(table: *const u32, name: &CStr) -> impl Iterator<Item = usize> {
    let mix = |hash: u32, &byte: &u8| hash.wrapping_mul(33).wrapping_add(byte.into());
    let hash = name.to_bytes().iter().fold(5381, mix) as usize;
    // SAFETY: four words, the filter, the buckets, then a hash for each symbol from `first`.
    unsafe {
        let [bucket_count, first, filter_words] = [0, 1, 2].map(|word| *table.add(word) as usize);
        let buckets = table.add(4 + 2 * filter_words);
        let hash_of = move |index: usize| *buckets.add(bucket_count + index - first) as usize;
        // The loader has read the filter already. The buckets may cost a page fault.
        let filter = table.add(4).cast::<u64>().add((hash / 64) & filter_words.saturating_sub(1));
        let bucket = hash.checked_rem(bucket_count).filter(|_| *filter >> (hash % 64) & 1 == 1);
        let start = bucket.map(|bucket| *buckets.add(bucket) as usize);
        let next = move |&index: &usize| (hash_of(index) & 1 == 0).then_some(index + 1);
        successors(start.filter(|&index| index != 0), next)
            .filter(move |&index| hash_of(index) | 1 == hash | 1)
    }
}

/// Indices of the symbols in `name`'s bucket of a `DT_HASH` table.
unsafe fn system_v_chain(table: *const u32, name: &CStr) -> impl Iterator<Item = usize> {
    let hash = name.to_bytes().iter().fold(0u32, |hash, &byte| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
    });
    // SAFETY: two counts, the buckets, then the next index for each symbol.
    unsafe {
        let bucket_count = *table;
        let start = hash.checked_rem(bucket_count).map(|bucket| *table.add(2 + bucket as usize));
        successors(start, move |&index| Some(*table.add(2 + (bucket_count + index) as usize)))
            .take_while(|&index| index != 0)
            .map(|index| index as usize)
    }
}
