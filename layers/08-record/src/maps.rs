//! The lines of `/proc/self/maps`.

use core::ops::Range;

pub struct MapsLine<'a> {
    pub range: Range<usize>,
    /// Such as `rw-p`.
    pub flags: &'a [u8],
    /// A path, a name in brackets, or nothing.
    pub name: &'a [u8],
}

impl<'a> MapsLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let hexadecimal = |digits| usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut ends = fields.next()?.split(|&byte| byte == b'-').map(hexadecimal);
        let (range, flags) = (ends.next()??..ends.next()??, fields.next()?);
        let name = fields.nth(3).unwrap_or_default().trim_ascii();
        Some(Self { range, flags, name: name.strip_suffix(b" (deleted)").unwrap_or(name) })
    }
}
