//! What is counted for each stack that allocates.

use super::{LifetimeHistogram, SizeHistogram, add_histogram};
use crate::{Location, StackId};
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, KnownLayout};

/// How a block was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Malloc,
    Realloc,
    New,
    NewArray,
    /// `opnew::pooled` or `opnew::allocator`.
    Pool,
    /// `opnew::arena` or `opnew::heap`.
    Region,
}

impl Origin {
    /// Reverses `origin as u8`.
    pub fn from_code(code: u8) -> Self {
        const ALL: [Origin; 6] = [
            Origin::Malloc,
            Origin::Realloc,
            Origin::New,
            Origin::NewArray,
            Origin::Pool,
            Origin::Region,
        ];
        ALL.get(usize::from(code)).copied().unwrap_or(Self::Malloc)
    }
}

/// Figures that add up over sites. Under sampling they are estimates.
#[repr(C)]
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, KnownLayout, Serialize, Deserialize,
)]
pub struct Counts {
    pub allocations: u64,
    pub bytes_allocated: u64,
    pub frees: u64,
    pub bytes_freed: u64,
    /// Blocks freed before their thread allocated again.
    pub temporary: u64,
    pub freed_by_other_thread: u64,
    /// Blocks that were replaced by a larger one, through `realloc` or as a vector does it.
    pub outgrown: u64,
    pub bytes_outgrown: u64,
    /// Frees of the site's newest block. This and the next three count samples, not estimates.
    pub newest_first: u64,
    /// Frees of the block that came after the one freed last.
    pub oldest_first: u64,
    /// Frees of any other block.
    pub out_of_order: u64,
    /// Frees of the site's only block, which fit every order.
    pub alone: u64,
    /// Runs of frees with no allocation in between.
    pub bursts: u64,
    /// Times that the site's last live block was freed.
    pub drains: u64,
    pub lifetimes: LifetimeHistogram,
}

impl Counts {
    pub fn live_bytes(&self) -> u64 {
        self.bytes_allocated.saturating_sub(self.bytes_freed)
    }

    pub fn live_blocks(&self) -> u64 {
        self.allocations.saturating_sub(self.frees)
    }

    pub fn add(&mut self, other: &Self) {
        self.allocations += other.allocations;
        self.bytes_allocated += other.bytes_allocated;
        self.frees += other.frees;
        self.bytes_freed += other.bytes_freed;
        self.temporary += other.temporary;
        self.freed_by_other_thread += other.freed_by_other_thread;
        self.outgrown += other.outgrown;
        self.bytes_outgrown += other.bytes_outgrown;
        self.newest_first += other.newest_first;
        self.oldest_first += other.oldest_first;
        self.out_of_order += other.out_of_order;
        self.alone += other.alone;
        self.bursts += other.bursts;
        self.drains += other.drains;
        add_histogram(&mut self.lifetimes, &other.lifetimes);
    }
}

/// One stack that allocates.
#[repr(C)]
#[derive(FromBytes, KnownLayout)]
pub struct SiteEntry {
    /// The process's peak epoch when the site last changed.
    pub peak_epoch: u64,
    /// What the site held at that epoch's peak.
    pub held_at_epoch: u64,
    pub smallest: u64,
    pub largest: u64,
    pub first_ns: u64,
    pub last_ns: u64,
    pub counts: Counts,
    /// The most derived vtable that was seen in one of the site's live blocks.
    pub vtable: Location,
    pub stack: StackId,
    /// An [`Origin`].
    pub origin: u8,
    pub sighting: Sighting,
}

/// When a vtable was seen in a site's blocks, in the order of how much that proves.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, FromBytes, KnownLayout)]
pub struct Sighting(u8);

impl Sighting {
    pub const NEVER: Self = Self(0);
    /// Perhaps while a base's constructor ran.
    pub const EARLY: Self = Self(1);
    /// After the constructor had returned.
    pub const SETTLED: Self = Self(2);
}

impl SiteEntry {
    /// What the site held at the process's peak.
    ///
    /// A new peak only counts up the epoch. A site that has not changed since still holds the same,
    /// and one that changes first notes what it held, so no peak ever visits all sites.
    #[inline]
    pub fn bytes_at_peak(&self, peak_epoch: u64) -> u64 {
        if self.peak_epoch == peak_epoch { self.held_at_epoch } else { self.counts.live_bytes() }
    }
}

/// The sizes of a site whose blocks fall into more than one bucket.
#[repr(C)]
#[derive(FromBytes, KnownLayout)]
pub struct SizesEntry {
    pub sizes: SizeHistogram,
    pub site: u32,
}
