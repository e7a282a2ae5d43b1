//! Stacks, stored as a tree in which each frame points to its caller.

use crate::Location;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Names a stack within one process and the children that it forks.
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
pub struct StackId(u32);

impl StackId {
    /// The stack of no frames.
    pub const NONE: Self = Self(0);

    pub const fn from_raw(raw: u32) -> Self {
        Self(raw)
    }

    pub const fn get(self) -> u32 {
        self.0
    }
}

/// The innermost frame of stack `id`. A caller's id is always the smaller one.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, KnownLayout)]
pub struct StackEntry {
    pub id: StackId,
    pub caller: StackId,
    pub return_address: Location,
}
