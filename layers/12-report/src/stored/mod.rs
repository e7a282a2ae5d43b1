//! The stored profile: everything that a report needs, with names in place of addresses.
//!
//! These types are the file format, which `docs/profile-format.md` describes. Changing one takes a
//! new version, and a reader for the old.

mod file;
mod ids;
mod validate;

pub use file::ReadError;
pub use ids::{CallId, Id, ModuleId, NodeId, Table, TextId};

use opnew_format::profile::{Counts, Origin, SizeHistogram, Slot, add_histogram};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// How one run, or several together, used the heap. Times count from the start of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub run: Run,
    /// Those with the highest peaks, highest first. `bytes_at_peak` is about the first.
    pub processes: Vec<Process>,
    pub texts: Table<String>,
    pub modules: Table<Module>,
    pub calls: Table<Call>,
    pub nodes: Table<Node>,
    pub sites: Vec<Site>,
    pub timeline: Vec<Slot>,
    pub throws: Vec<Throw>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub command: Vec<String>,
    /// `CLOCK_MONOTONIC` at the start.
    pub started_ns: u64,
    pub duration_ns: u64,
    /// The mean number of bytes between samples, or 0 if every allocation was counted.
    pub sample_interval: u64,
    pub process_count: u64,
    /// What the profile lacks, as sentences.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub command: Vec<String>,
    pub allocations: u64,
    pub peak_bytes: u64,
    pub peak_ns: u64,
    pub peak_resident_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub path: TextId,
    pub build_id: Vec<u8>,
}

/// A call instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub module: Option<ModuleId>,
    /// The address in the module's file, as `addr2line` takes it.
    pub offset: u64,
    /// Innermost first: all but the last were inlined.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: Option<TextId>,
    pub file: Option<TextId>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub owner: Owner,
}

/// Whose code a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Owner {
    Program,
    /// A library that the system installed.
    Library,
    /// The C or C++ library, also where its templates were instantiated in the program.
    Runtime,
}

/// A stack: its innermost call, and the stack that led there, which comes earlier in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub caller: Option<NodeId>,
    pub call: CallId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub stack: Option<NodeId>,
    pub origin: Origin,
    pub type_name: Option<TextId>,
    pub usage: Usage,
}

/// How a site, or any group of sites, used the heap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub counts: Counts,
    pub bytes_at_peak: u64,
    pub smallest: u64,
    pub largest: u64,
    /// The times of the first and the last allocation.
    pub first_ns: u64,
    pub last_ns: u64,
    /// Left out if `smallest` and `largest` share a bucket.
    pub mixed_sizes: Option<Box<SizeHistogram>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Throw {
    pub type_name: TextId,
    pub stack: Option<NodeId>,
    pub count: u64,
    /// An exception that is rethrown is caught more than once.
    pub catches: Vec<Catch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Catch {
    pub stack: Option<NodeId>,
    pub count: u64,
}

impl Run {
    /// How a note begins if the counts are too low.
    pub(crate) const LACKING: &str = "Incomplete:";

    pub fn lacks_blocks(&self) -> bool {
        self.notes.iter().any(|note| note.starts_with(Self::LACKING))
    }
}

impl Profile {
    /// Where the true peak lies. A sampled one is the highest of many noisy values, so it errs upward.
    pub fn likely_peak(&self) -> RangeInclusive<u64> {
        let (peak, interval) = (self.peak_bytes(), self.run.sample_interval);
        let deviation = (peak.max(interval) as f64 * interval as f64).sqrt() as u64;
        peak.saturating_sub(deviation.saturating_mul(4))
            ..=peak.saturating_add(deviation.saturating_mul(3))
    }

    /// The highest peak of any one process.
    pub fn peak_bytes(&self) -> u64 {
        self.processes.first().map_or(0, |process| process.peak_bytes)
    }

    pub(crate) fn text(&self, id: Option<TextId>) -> Option<&str> {
        id.map(|id| self.texts[id].as_str())
    }

    /// The calls of a stack, innermost first.
    pub(crate) fn calls_of(&self, stack: Option<NodeId>) -> impl Iterator<Item = CallId> {
        std::iter::successors(stack, |&node| self.nodes[node].caller)
            .map(|node| self.nodes[node].call)
    }

    /// The frames of a stack, innermost first.
    pub(crate) fn frames_of(&self, stack: Option<NodeId>) -> impl Iterator<Item = &Frame> {
        self.calls_of(stack).flat_map(|call| &self.calls[call].frames)
    }

    pub(crate) fn module_path(&self, call: &Call) -> Option<&str> {
        self.text(call.module.map(|module| self.modules[module].path))
    }
}

impl Usage {
    pub fn sizes(&self) -> SizeHistogram {
        self.mixed_sizes.as_deref().copied().unwrap_or_else(|| {
            let mut sizes = SizeHistogram::default();
            sizes[opnew_format::profile::size_bucket(self.largest)] = self.counts.allocations;
            sizes
        })
    }

    pub fn add(&mut self, other: &Self) {
        if self.counts.allocations == 0 {
            (self.smallest, self.largest, self.first_ns) =
                (other.smallest, other.largest, other.first_ns);
        }
        if other.mixed_sizes.is_some()
            || self.mixed_sizes.is_some()
            || self.largest != other.largest
        {
            let mut sizes = self.sizes();
            add_histogram(&mut sizes, &other.sizes());
            **self.mixed_sizes.get_or_insert_default() = sizes;
        }
        self.counts.add(&other.counts);
        self.bytes_at_peak += other.bytes_at_peak;
        self.smallest = self.smallest.min(other.smallest);
        self.largest = self.largest.max(other.largest);
        self.first_ns = self.first_ns.min(other.first_ns);
        self.last_ns = self.last_ns.max(other.last_ns);
    }
}
