//! Reading a module's memory, never outside its segments.

use super::Module;
use core::ops::Range;

impl Module {
    /// The whole segment that holds `address`.
    pub fn readable_segment(&self, address: usize) -> Option<&'static [u8]> {
        let segment = self.segment_at(address).filter(|found| found.p_flags & libc::PF_R != 0)?;
        let range = self.addresses(segment);
        // SAFETY: the loader mapped the whole segment.
        Some(unsafe { core::slice::from_raw_parts(range.start as _, range.len()) })
    }

    /// From `address` to the end of its segment.
    pub fn bytes_from(&self, address: usize) -> Option<&'static [u8]> {
        let segment = self.readable_segment(address)?;
        Some(&segment[address - segment.as_ptr().addr()..])
    }

    pub fn bytes(&self, range: Range<usize>) -> Option<&'static [u8]> {
        self.bytes_from(range.start)?.get(..range.len())
    }

    pub fn is_readable(&self, address: usize, length: usize) -> bool {
        self.bytes_from(address).is_some_and(|bytes| bytes.len() >= length)
    }

    pub fn word(&self, address: usize) -> Option<usize> {
        Some(usize::from_ne_bytes(*self.bytes_from(address)?.first_chunk()?))
    }

    pub fn is_code(&self, address: usize) -> bool {
        self.segment_at(address).is_some_and(|segment| segment.p_flags & libc::PF_X != 0)
    }

    /// The address of `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Option<usize> {
        Some(self.addresses(self.segments_of(libc::PT_GNU_EH_FRAME).next()?).start)
    }
}
