//! The result of a leak scan: its [`Leak`] entries, then the [`Scan`] that closes them.

use core::ops::AddAssign;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Location, StackId};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Amount {
    pub blocks: u64,
    pub bytes: u64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.blocks += other.blocks;
        self.bytes += other.bytes;
    }
}

/// The roots of lost memory that one stack allocated. A root is a lost block that no other lost
/// block leads to, or one member of a cycle. Each lost byte is in one leak of a scan.
#[derive(Clone, Copy, Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Leak {
    /// The [`Scan::number`] that this belongs to.
    pub scan: u32,
    pub allocated: StackId,
    pub roots: Amount,
    /// What only the roots lead to.
    pub kept: Amount,
    /// The first word of one root, if that points into a module.
    pub vtable: Location,
    /// How many of the members form a cycle.
    pub cycle_length: u32,
    /// [`Self::SHARED_CYCLE`] and [`Self::REACHABLE`].
    pub flags: u32,
}

impl Leak {
    /// The cycle runs through a `shared_ptr`'s control block.
    pub const SHARED_CYCLE: u32 = 1;
    /// These blocks are not lost. They are listed only when the settings ask for it.
    pub const REACHABLE: u32 = 2;

    /// Splits the entry's tail into the cycle, each block pointing to the next, and the largest
    /// groups of kept blocks, largest first.
    pub fn members<'a>(
        &self,
        tail: &'a [u8],
    ) -> (impl Iterator<Item = Member> + use<'a>, impl Iterator<Item = Member> + use<'a>) {
        let members = tail
            .chunks(size_of::<Member>())
            .filter_map(|bytes| Member::read_from_bytes(bytes).ok());
        let cycle = self.cycle_length as usize;
        (members.clone().take(cycle), members.skip(cycle))
    }
}

/// Lost blocks from one stack.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
pub struct Member {
    pub amount: Amount,
    pub vtable: Location,
    pub allocated: StackId,
}

/// A finished scan. A later one in the same file replaces it.
#[derive(Clone, Copy, Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Scan {
    pub number: u32,
    /// The signal that set it off, or zero at exit.
    pub signal: i32,
    pub reachable: Amount,
    pub lost: Amount,
}
