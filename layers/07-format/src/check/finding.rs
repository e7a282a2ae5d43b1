//! One mistake with a block, other than a leak.

use core::sync::atomic::AtomicU64;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, TryFromBytes};

use super::Site;
use crate::{Location, StackId};

/// How often a finding has happened. It keeps growing after the entry is written.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Occurrences(pub AtomicU64);

/// A number that does not apply, or is not known, is zero.
#[derive(Clone, Copy, Debug, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Finding {
    pub mistake: Mistake,
    pub noticed: Noticed,
    /// Set for the four mistakes of release.
    pub releaser: Releaser,
    /// Set for overruns, underruns and uses after free.
    pub access: Access,
    /// The C library function that was given a bad range.
    pub call: Call,
    /// What the pointer of an invalid delete points to.
    pub place: Place,
    /// Whether the innermost frame of `stack` is an instruction that faulted, and not a call.
    pub faulted: bool,
    /// Whether the process stops itself after writing this, and waits for `SIGCONT`.
    pub stops: bool,
    pub stack: StackId,
    pub thread: u32,
    /// The pointer that was released, or the first bad byte.
    pub address: u64,
    /// `address` less the block's start. In a mismatched delete it is the array cookie's size:
    /// positive for `delete` on an array, negative for `delete[]` on a single object.
    pub offset: i64,
    /// The length of the range given to `call`, or of the damage.
    pub length: u64,
    /// The count in the array cookie.
    pub elements: u64,
    /// The size that a sized delete gave.
    pub given_size: u64,
    /// The alignment that an aligned delete gave.
    pub given_align: u64,
    /// `address`, where it is static data.
    pub variable: Location,
    pub block: BlockFacts,
}

impl Finding {
    /// Reads the tail of a [`FINDING`](super::FINDING) entry.
    pub fn read(tail: &[u8]) -> Option<Self> {
        Self::try_read_from_prefix(tail).ok().map(|(finding, _)| finding)
    }
}

/// The block concerned. Its origin is [`Origin::None`] where there is no block.
#[derive(Clone, Copy, Debug, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct BlockFacts {
    pub size: u64,
    /// The block's first word, if that points into a module. In a release, destructors may already
    /// have set it to a base class's table.
    pub vtable: Location,
    /// The first word of a live block from the same stack, which names the class as it was built.
    pub sibling_vtable: Location,
    /// Names the allocating stack to a later run.
    pub site: Site,
    pub allocated: StackId,
    pub freed: StackId,
    /// The alignment that was asked for, if any was.
    pub align: u32,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, TryFromBytes, IntoBytes, Immutable)]
#[repr(u8)]
pub enum Mistake {
    MismatchedDelete,
    WrongSizeDelete,
    DoubleDelete,
    InvalidDelete,
    Overrun,
    Underrun,
    UseAfterFree,
}

/// When a mistake came to light.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u8)]
pub enum Noticed {
    /// The stack is the guilty call or instruction.
    InTheAct,
    /// The program followed or released a pointer that it had read from a released block.
    ByStalePointer,
    /// Damage found when the block, or its neighbour, was released.
    AtRelease,
    /// Damage found when the block left the quarantine; the stack is an unrelated release.
    AtReuse,
    /// Damage found by checking every block, as at exit.
    InSweep,
}

/// How a block was allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u32)]
pub enum Origin {
    None,
    Malloc,
    New,
    NewArray,
    /// `opnew::pooled` or `opnew::allocator`.
    Pool,
    /// `opnew::arena` or `opnew::heap`.
    Region,
}

/// How a block was released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u8)]
pub enum Releaser {
    None,
    Free,
    Realloc,
    Delete,
    DeleteArray,
    Pool,
    Region,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u8)]
pub enum Access {
    None,
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u8)]
pub enum Place {
    Unknown,
    Stack,
    Static,
    /// Inside or beside the block, at `offset`.
    Block,
}

/// The name of a C library function, padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Call([u8; 9]);

impl Call {
    pub const NONE: Self = Self([0; 9]);

    pub const fn new(name: &str) -> Self {
        let mut padded = [0; 9];
        padded.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        Self(padded)
    }

    pub fn name(&self) -> Option<&str> {
        let name = core::str::from_utf8(&self.0).ok()?.trim_end_matches('\0');
        (!name.is_empty()).then_some(name)
    }
}
