//! Executables and shared libraries, and addresses within them.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// One load of one file. A library that is unloaded keeps its number.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, KnownLayout)]
pub struct ModuleNumber(pub u16);

impl ModuleNumber {
    /// Stands for memory that belongs to no file, such as generated code.
    pub const NONE: Self = Self(0);
}

/// A run-time address, with the module that lay there when it was seen.
#[repr(transparent)]
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
)]
pub struct Location(u64);

impl Location {
    pub const NONE: Self = Self(0);
    const ADDRESS_BITS: u32 = 48;
    const ADDRESS_MASK: u64 = (1 << Self::ADDRESS_BITS) - 1;

    pub const fn new(module: ModuleNumber, address: usize) -> Self {
        Self((module.0 as u64) << Self::ADDRESS_BITS | address as u64 & Self::ADDRESS_MASK)
    }

    pub const fn from_raw(raw: u64) -> Self {
        Self(raw)
    }

    pub const fn get(self) -> u64 {
        self.0
    }

    pub const fn module(self) -> ModuleNumber {
        ModuleNumber((self.0 >> Self::ADDRESS_BITS) as u16)
    }

    pub const fn address(self) -> usize {
        (self.0 & Self::ADDRESS_MASK) as usize
    }
}

/// Describes a module. Its build id follows, then its path.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, KnownLayout)]
pub struct ModuleEntry {
    /// What the loader added to the addresses in the file.
    pub bias: u64,
    pub start: u64,
    pub end: u64,
    pub number: ModuleNumber,
    pub build_id_length: u16,
    /// Not zero for the library that does the recording.
    pub is_runtime: u32,
}
