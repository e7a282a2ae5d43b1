//! The frame of a record file.

use core::sync::atomic::{AtomicU32, AtomicU64};
use zerocopy::{FromBytes, KnownLayout};

/// Names the directory in which every process creates its record.
pub const DIRECTORY_VARIABLE: &str = "OPNEW_RECORD_DIR";
/// The ending of a record's file name.
pub const RECORD_EXTENSION: &str = "record";
/// Starts a record. The last byte changes with the layouts in this crate.
pub const RECORD_MAGIC: u64 = u64::from_le_bytes(*b"opnewrc1");

/// Where the tool's own fixed area starts.
pub const ROOT_OFFSET: usize = 64;
/// The size of the tool's own fixed area.
pub const ROOT_SIZE: usize = 2048;
/// Where the first entry starts.
pub const LOG_OFFSET: usize = ROOT_OFFSET + ROOT_SIZE;
/// Entries start at multiples of this, and may ask for no more.
pub const ENTRY_ALIGN: usize = 8;

/// The start of a record file.
#[repr(C)]
#[derive(FromBytes, KnownLayout)]
pub struct Header {
    /// [`RECORD_MAGIC`], stored last: until then the process is still setting the file up.
    pub magic: AtomicU64,
    /// The end of the last whole entry.
    pub used: AtomicU64,
    /// `CLOCK_MONOTONIC` when the record was opened.
    pub started_ns: AtomicU64,
    pub pid: AtomicU32,
    pub parent_pid: AtomicU32,
    pub flags: AtomicU32,
    /// Forked children that could not create a record of their own.
    pub unrecorded_children: AtomicU32,
}

const _: () = assert!(size_of::<Header>() <= ROOT_OFFSET);

impl Header {
    /// The process is a fork that has not called `exec`.
    pub const FORKED: u32 = 1;
    /// The process reached the tool's exit handler.
    pub const EXITED: u32 = 2;
    /// An entry was dropped for lack of space.
    pub const INCOMPLETE: u32 = 4;
}

/// Says what an entry holds. The checker's kinds start at 0x100, the profiler's at 0x200.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, KnownLayout)]
pub struct Kind(pub u32);

impl Kind {
    /// Fills the end of a mapping that was too short for the next entry.
    pub const PADDING: Self = Self(0);
    /// The program's arguments, each ended by a zero byte.
    pub const ARGUMENTS: Self = Self(1);
    /// The path of the executable.
    pub const EXECUTABLE: Self = Self(2);
    /// A [`ModuleEntry`](crate::ModuleEntry).
    pub const MODULE: Self = Self(3);
    /// A [`StackEntry`](crate::StackEntry).
    pub const STACK: Self = Self(4);
}

/// Precedes each entry.
#[repr(C)]
#[derive(FromBytes, KnownLayout)]
pub struct EntryHeader {
    pub kind: Kind,
    /// The bytes that follow, without the padding up to [`ENTRY_ALIGN`].
    pub length: u32,
}

impl EntryHeader {
    /// The distance from an entry of `length` bytes to the next.
    pub const fn stride(length: usize) -> usize {
        size_of::<Self>() + length.next_multiple_of(ENTRY_ALIGN)
    }
}

/// The whole entries of `log`, in the order in which they were written.
pub fn entries(mut log: &[u8]) -> impl Iterator<Item = (Kind, &[u8])> {
    core::iter::from_fn(move || {
        let (header, rest) = EntryHeader::read_from_prefix(log).ok()?;
        let body = rest.get(..header.length as usize)?;
        log = log.get(EntryHeader::stride(body.len())..)?;
        Some((header.kind, body))
    })
}
