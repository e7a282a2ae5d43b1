//! The profiler's records.
//!
//! [`Counts`], [`Slot`] and the buckets are also part of the stored profile: changing them takes a
//! new version of that format.

mod buckets;
mod site;
mod slot;

pub use buckets::*;
pub use site::*;
pub use slot::*;

use crate::{Kind, StackId};
use opnew_sys::pages::PAGE;
use zerocopy::{FromBytes, KnownLayout};

/// The mean number of bytes between two samples. Unset or 0 counts every allocation.
pub const SAMPLE_VARIABLE: &str = "OPNEW_PROFILE_SAMPLE";
/// How many of the innermost calls tell two stacks apart.
pub const DEPTH_VARIABLE: &str = "OPNEW_PROFILE_DEPTH";
/// Nanoseconds in 2^32 ticks of the time-stamp counter.
pub const CLOCK_VARIABLE: &str = "OPNEW_PROFILE_CLOCK";

/// The one [`Totals`] of a process.
pub const TOTALS: Kind = Kind(0x200);
/// A [`SiteEntry`]. Sites are numbered from 0 in the order of their entries.
pub const SITE: Kind = Kind(0x201);
/// A [`SizesEntry`].
pub const SIZES: Kind = Kind(0x202);
/// A [`Slot`]. The first [`Totals::slots`] of them make up the timeline.
pub const SLOT: Kind = Kind(0x203);
/// A [`ThrowEntry`], then the mangled type. Numbered like sites.
pub const THROW: Kind = Kind(0x204);
/// A [`CatchEntry`].
pub const CATCH: Kind = Kind(0x205);

/// The state of a whole process. Times here and in all entries are `CLOCK_MONOTONIC`.
#[repr(C)]
#[derive(FromBytes, KnownLayout)]
pub struct Totals {
    pub live_bytes: u64,
    pub peak_bytes: u64,
    pub peak_ns: u64,
    /// Counts the new peaks; see [`SiteEntry::bytes_at_peak`].
    pub peak_epoch: u64,
    /// The most anonymous memory that was seen resident.
    pub peak_resident_bytes: u64,
    pub slots: u64,
    /// Not zero if there were so many stacks that the later ones were cut short.
    pub crowded: u32,
    /// Not zero if the program brings its own `malloc`, which the profiler cannot see.
    pub has_own_malloc: u32,
}

/// The exceptions of one type that one stack threw.
#[repr(C)]
#[derive(FromBytes, KnownLayout)]
pub struct ThrowEntry {
    pub count: u64,
    pub stack: StackId,
}

/// How often one handler caught those of one [`ThrowEntry`].
#[repr(C)]
#[derive(FromBytes, KnownLayout)]
pub struct CatchEntry {
    pub count: u64,
    pub stack: StackId,
    pub throw: u32,
}

/// From the text of `/proc/PID/statm`. Leaves out code and the record, which are backed by files.
pub fn anonymous_resident_bytes(statm: &[u8]) -> Option<u64> {
    let mut pages =
        str::from_utf8(statm).ok()?.split(' ').skip(1).map(|field| field.parse::<u64>().ok());
    let (resident, from_files) = (pages.next()??, pages.next()??);
    Some(resident.saturating_sub(from_files) * PAGE as u64)
}
