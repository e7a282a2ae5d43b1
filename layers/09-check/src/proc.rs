//! What `/proc` and `/sys` say of this process.

use alloc::vec::Vec;
use core::ffi::CStr;
use core::fmt::Write;
use core::mem::MaybeUninit;
use core::ops::Range;

use arrayvec::{ArrayString, ArrayVec};
use opnew_format::RECORD_EXTENSION;
use opnew_record::MapsLine;
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::Errno;
use rustix::mm::MprotectFlags;

use crate::descriptors::with_spare;
use crate::scratch::TryPush;

fn open(path: &CStr) -> rustix::io::Result<OwnedFd> {
    rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
}

/// Gives `read` the open file, even if the program has used up its descriptors.
fn with_file<T>(path: &CStr, read: fn(OwnedFd) -> Option<T>) -> Option<T> {
    match open(path) {
        Err(Errno::MFILE) => with_spare(|| read(open(path).ok()?))?,
        file => read(file.ok()?),
    }
}

fn read(path: &CStr) -> Option<Vec<u8>> {
    with_file(path, read_to_end)
}

/// Starts again rather than move the buffer, which `maps` may already have listed.
fn read_to_end(file: OwnedFd) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    loop {
        if text.len() == text.capacity() {
            let capacity = (4 * text.len()).max(64 << 10);
            text = Vec::new();
            text.try_reserve_exact(capacity).ok()?;
        }
        let offset = text.len() as u64;
        let (filled, _) = rustix::io::pread(&file, text.spare_capacity_mut(), offset).ok()?;
        let length = filled.len();
        if length == 0 {
            return Some(text);
        }
        // SAFETY: the kernel has written that many more bytes.
        unsafe { text.set_len(text.len() + length) };
    }
}

fn number(text: &[u8]) -> Option<usize> {
    core::str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

pub fn is_traced() -> bool {
    let text = read(c"/proc/self/status").unwrap_or_default();
    let tracer = text
        .split(|&byte| byte == b'\n')
        .find_map(|line| number(line.strip_prefix(b"TracerPid:")?));
    tracer.is_some_and(|tracer| tracer != 0)
}

fn read_of_thread(thread: u32, file: &str) -> Option<Vec<u8>> {
    let mut path = ArrayString::<40>::new();
    write!(path, "/proc/self/task/{thread}/{file}\0").ok()?;
    read(CStr::from_bytes_with_nul(path.as_bytes()).ok()?)
}

/// The number of the system call that a thread waits in, its six arguments, and the thread's stack
/// pointer and instruction pointer.
pub fn blocked_call(thread: u32) -> Option<[usize; 9]> {
    let text = read_of_thread(thread, "syscall")?;
    let parse = |field: &str| match field.strip_prefix("0x") {
        Some(digits) => usize::from_str_radix(digits, 16).ok(),
        None => field.parse().ok(),
    };
    let fields = core::str::from_utf8(&text).ok()?.split_whitespace().map_while(parse);
    fields.take(9).collect::<ArrayVec<_, 9>>().into_inner().ok()
}

/// Two kinds of thread are listed but take no signals: a main thread that has called
/// `pthread_exit`, and the kernel's workers for `io_uring`.
pub fn runs_no_code(thread: u32) -> bool {
    const IO_WORKER: usize = 0x10;
    let answer = || {
        let text = read_of_thread(thread, "stat")?;
        let after_name = text.rsplit(|&byte| byte == b')').next()?.trim_ascii();
        let mut fields = after_name.split(|&byte| byte == b' ');
        Some(fields.next()? == b"Z" || number(fields.nth(5)?)? & IO_WORKER != 0)
    };
    answer() == Some(true)
}

pub fn mapping_limit() -> Option<usize> {
    number(&read(c"/proc/sys/vm/max_map_count")?)
}

/// The limit of the control group that a container shows as its root, in either version.
pub fn container_memory() -> Option<usize> {
    let files = [c"/sys/fs/cgroup/memory.max", c"/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    files.into_iter().find_map(|file| number(&read(file)?))
}

/// The calling thread may be left out.
pub fn thread_ids() -> Option<Vec<u32>> {
    // A `/proc` that was mounted in another PID namespace lists that one's numbers.
    let mut link = [0; 16];
    let length = rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self", &mut link).ok()?;
    (number(&link[..length])? == crate::signals::process_id() as usize).then_some(())?;
    with_file(c"/proc/self/task", other_threads_in)
}

/// The thread that reads may be one that was made just for that.
fn other_threads_in(directory: OwnedFd) -> Option<Vec<u32>> {
    let mut buffer = [MaybeUninit::uninit(); 1024];
    let mut entries = RawDir::new(directory, &mut buffer);
    let (own, mut ids) = (opnew_sys::thread::id() as usize, Vec::new());
    while let Some(entry) = entries.next() {
        if let Some(id) = number(entry.ok()?.file_name().to_bytes()).filter(|&id| id != own) {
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
    File,
    /// Devices, the kernel's own pages, and the checker's records.
    Other,
}

pub struct Mappings {
    pub list: Vec<Mapping>,
    /// It is in the list. While it stays, the checker's later tables cannot land where a leak scan
    /// looks for roots.
    _text: Vec<u8>,
}

pub fn mappings() -> Option<Mappings> {
    // Not `self`, whose list is empty once the main thread has exited.
    let text = read(c"/proc/thread-self/maps")?;
    let mut mappings = Vec::new();
    for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        mappings.try_push(parse_mapping(line)?)?;
    }
    Some(Mappings { list: mappings, _text: text })
}

fn parse_mapping(line: &[u8]) -> Option<Mapping> {
    let MapsLine { range, flags, name } = MapsLine::parse(line)?;
    let mut access = MprotectFlags::empty();
    access.set(MprotectFlags::READ, flags.contains(&b'r'));
    access.set(MprotectFlags::WRITE, flags.contains(&b'w'));
    access.set(MprotectFlags::EXEC, flags.contains(&b'x'));
    let starts = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let is_device = starts(&[b"/dev/", b"/sys/"]) && !starts(&[b"/dev/shm/"]);
    let is_record = name.ends_with(RECORD_EXTENSION.as_bytes());
    let backing =
        if name.is_empty() || starts(&[b"[heap]", b"[anon", b"/dev/zero", b"/memfd:", b"/SYSV"]) {
            Backing::Anonymous
        } else if name == b"[stack]" {
            Backing::MainStack
        } else if starts(&[b"/"]) && (flags.contains(&b'p') || !is_device && !is_record) {
            Backing::File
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
        assert_eq!(backing("1000-2000 rw-p 00000000 fe:00 7    /a b/[stack]"), Some(Backing::File));
        assert_eq!(backing("1000-2000 rw-s 00000000 fe:00 7    /data"), Some(Backing::File));
        assert_eq!(backing("1000-2000 rw-s 00000000 00:05 7    /dev/fb0"), Some(Backing::Other));
        assert_eq!(backing("1000-2000 r--p 00000000 00:00 0    [vvar]"), Some(Backing::Other));
        assert_eq!(backing("1000 rw-p"), None);
    }

    #[test]
    fn this_process_is_described() {
        let local = 0u8;
        let holder = mappings()
            .unwrap()
            .list
            .into_iter()
            .find(|mapping| mapping.range.contains(&(&raw const local as usize)));
        assert_eq!(holder.unwrap().access, MprotectFlags::READ | MprotectFlags::WRITE);
        assert!(thread_ids().unwrap().contains(&crate::signals::process_id()));
    }
}
