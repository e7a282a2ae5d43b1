//! What `/proc` and `/sys` say of this process.

use alloc::vec::Vec;
use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::ops::Range;

use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags, RawDir};
use rustix::mm::MprotectFlags;

use crate::scratch::TryPush;

pub fn open(path: &CStr) -> Option<OwnedFd> {
    rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
}

fn read(path: &CStr) -> Option<Vec<u8>> {
    let file = open(path)?;
    let mut text = Vec::new();
    loop {
        text.try_reserve(16 << 10).ok()?;
        let (filled, _) = rustix::io::read(&file, text.spare_capacity_mut()).ok()?;
        let length = filled.len();
        if length == 0 {
            return Some(text);
        }
        // SAFETY: the kernel has written that many more bytes.
        unsafe { text.set_len(text.len() + length) };
    }
}

fn number(text: &[u8], radix: u32) -> Option<usize> {
    usize::from_str_radix(core::str::from_utf8(text.trim_ascii()).ok()?, radix).ok()
}

/// The first byte of a field of `/proc/self/status`.
fn status(field: &[u8]) -> Option<u8> {
    let text = read(c"/proc/self/status")?;
    text.split(|&byte| byte == b'\n')
        .find_map(|line| line.strip_prefix(field)?.trim_ascii().first().copied())
}

pub fn is_traced() -> bool {
    status(b"TracerPid:").is_some_and(|digit| digit != b'0')
}

/// A main thread that has called `pthread_exit` stays listed, but takes no signals.
pub fn main_thread_has_exited() -> bool {
    status(b"State:") == Some(b'Z')
}

pub fn mapping_limit() -> Option<usize> {
    number(&read(c"/proc/sys/vm/max_map_count")?, 10)
}

/// The limit of the control group that a container shows as its root, in either version.
pub fn container_memory() -> Option<usize> {
    let files = [c"/sys/fs/cgroup/memory.max", c"/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    files.into_iter().find_map(|file| number(&read(file)?, 10))
}

pub fn thread_ids() -> Option<Vec<u32>> {
    let mut buffer = [MaybeUninit::uninit(); 1024];
    let mut entries = RawDir::new(open(c"/proc/self/task")?, &mut buffer);
    let mut ids = Vec::new();
    while let Some(entry) = entries.next() {
        if let Some(id) = number(entry.ok()?.file_name().to_bytes(), 10) {
            ids.try_push(id as u32)?;
        }
    }
    Some(ids)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub range: Range<usize>,
    pub access: MprotectFlags,
    pub backing: Backing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    /// Memory with no file behind it, shared or not.
    Anonymous,
    MainStack,
    PrivateFile,
    /// Shared files, devices and the kernel's own pages.
    Other,
}

pub fn mappings() -> Option<Vec<Mapping>> {
    // Not `self`, whose list is empty once the main thread has exited.
    let text = read(c"/proc/thread-self/maps")?;
    let mut mappings = Vec::new();
    for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        mappings.try_push(parse_mapping(line)?)?;
    }
    Some(mappings)
}

fn parse_mapping(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut ends = fields.next()?.split(|&byte| byte == b'-').map(|end| number(end, 16));
    let range = ends.next()??..ends.next()??;
    let flags = fields.next()?;
    let mut access = MprotectFlags::empty();
    access.set(MprotectFlags::READ, flags.contains(&b'r'));
    access.set(MprotectFlags::WRITE, flags.contains(&b'w'));
    access.set(MprotectFlags::EXEC, flags.contains(&b'x'));
    let name = fields.nth(3).unwrap_or_default().trim_ascii();
    let starts = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let backing =
        if name.is_empty() || starts(&[b"[heap]", b"[anon", b"/dev/zero", b"/memfd:", b"/SYSV"]) {
            Backing::Anonymous
        } else if name == b"[stack]" {
            Backing::MainStack
        } else if flags.contains(&b'p') && !starts(&[b"["]) {
            Backing::PrivateFile
        } else {
            Backing::Other
        };
    Some(Mapping { range, access, backing })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mappings_are_told_apart() {
        let backing = |line: &str| parse_mapping(line.as_bytes()).map(|mapping| mapping.backing);
        assert_eq!(backing("1000-2000 rw-p 00000000 00:00 0 "), Some(Backing::Anonymous));
        assert_eq!(
            backing("1000-2000 rw-s 00000000 00:01 7    /dev/zero (deleted)"),
            Some(Backing::Anonymous)
        );
        assert_eq!(
            backing("1000-2000 rw-p 00000000 fe:00 7    /a b/[stack]"),
            Some(Backing::PrivateFile)
        );
        assert_eq!(backing("1000-2000 rw-s 00000000 fe:00 7    /data"), Some(Backing::Other));
        assert_eq!(backing("1000-2000 r--p 00000000 00:00 0    [vvar]"), Some(Backing::Other));
        assert_eq!(backing("1000 rw-p"), None);
    }

    #[test]
    fn this_process_is_described() {
        let local = 0u8;
        let holder = mappings()
            .unwrap()
            .into_iter()
            .find(|mapping| mapping.range.contains(&(&raw const local as usize)));
        assert_eq!(holder.unwrap().access, MprotectFlags::READ | MprotectFlags::WRITE);
        assert!(thread_ids().unwrap().contains(&opnew_sys::thread::id()));
    }
}
