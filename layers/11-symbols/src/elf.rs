//! Opens ELF files.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::Path;

use object::{Object, ObjectSection};

const OPNEW_SECTION: &str = "opnew_entries";

pub(crate) type Elf = object::read::elf::ElfFile64<'static, object::LittleEndian>;

/// Maps a file until the process exits, which lets the parsers borrow from it freely.
pub(crate) fn open(path: &Path) -> io::Result<Elf> {
    // Opening a pipe would block.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    // SAFETY: the mapping is only read. Linkers replace a file rather than write into it.
    let mapping = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
    let bytes: &'static [u8] = Box::leak(Box::new(mapping));
    Elf::parse(bytes).map_err(io::Error::other)
}

/// Lets symbols borrow from the parsed file too.
pub(crate) fn keep(elf: Elf) -> &'static Elf {
    Box::leak(Box::new(elf))
}

/// The file's build id; empty if it has none.
pub(crate) fn build_id(elf: &Elf) -> &'static [u8] {
    elf.build_id().ok().flatten().unwrap_or_default()
}

/// Whether a copy of the allocator was linked in. Its section outlasts stripping.
pub(crate) fn links_opnew(elf: &Elf) -> bool {
    elf.section_by_name(OPNEW_SECTION).is_some()
}

/// Whether `address` lies in an entry point of a linked copy of the allocator.
pub(crate) fn is_opnew_entry(elf: &Elf, address: u64) -> bool {
    elf.section_by_name(OPNEW_SECTION)
        .is_some_and(|section| address.wrapping_sub(section.address()) < section.size())
}

/// A section's bytes, decompressed; empty if it is absent or damaged.
pub(crate) fn section(elf: &Elf, name: &str) -> &'static [u8] {
    match elf.section_by_name(name).map(|section| section.uncompressed_data()) {
        Some(Ok(Cow::Borrowed(bytes))) => bytes,
        Some(Ok(Cow::Owned(bytes))) => bytes.leak(),
        _ => &[],
    }
}
