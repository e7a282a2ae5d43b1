//! The notes that a module keeps in memory.

use super::Module;
use core::ffi::CStr;

const HEADER: usize = 12;

impl Module {
    /// Empty if the linker wrote none.
    pub fn build_id(&self) -> &'static [u8] {
        const NT_GNU_BUILD_ID: u32 = 3;
        self.note(c"GNU", NT_GNU_BUILD_ID).unwrap_or_default()
    }

    /// The contents of the first note of this `owner` and `kind`.
    pub fn note(&self, owner: &CStr, kind: u32) -> Option<&'static [u8]> {
        self.segments_of(libc::PT_NOTE).find_map(|segment| {
            let range = self.addresses(segment);
            let notes = self.readable_segment(range.start)?;
            let notes = notes[range.start - notes.as_ptr().addr()..].get(..range.len())?;
            find(notes, segment.p_align.max(4) as usize, owner, kind)
        })
    }
}

fn find<'a>(mut notes: &'a [u8], align: usize, owner: &CStr, kind: u32) -> Option<&'a [u8]> {
    loop {
        let header: &[_; 3] = notes.as_chunks().0.first_chunk()?;
        let [name_size, size, this_kind] = header.map(|word| u32::from_le_bytes(word) as usize);
        let start = (HEADER + name_size).next_multiple_of(align);
        let contents = notes.get(start..start + size)?;
        if this_kind == kind as usize && notes[HEADER..][..name_size] == *owner.to_bytes_with_nul()
        {
            return Some(contents);
        }
        notes = notes.get((start + size).next_multiple_of(align)..)?;
    }
}
