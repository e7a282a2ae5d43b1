//! Everything that is known about a run.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use opnew_format::check::Amount;
use opnew_symbols::Stack;

use crate::finding::Blocks;
use crate::{Crash, Finding};

#[derive(Default)]
pub struct Report {
    /// Mistakes in the order of happening, then leaks, largest first.
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    pub crashes: Vec<Crash>,
    pub totals: Totals,
    /// Blocks that are not lost, if the settings asked for them.
    pub(crate) reachable: Vec<Blocks>,
    /// The leaks of system programs, which are no findings.
    pub(crate) excused: Amount,
    pub(crate) excused_programs: BTreeSet<String>,
    /// What could not be checked, a sentence each.
    pub gaps: Vec<String>,
    /// The checker was kept from the program's heap, so the lack of findings means nothing.
    pub blind: bool,
    pub out_of_memory: Option<OutOfMemory>,
}

#[derive(Default, serde::Serialize)]
pub struct Totals {
    pub processes: u64,
    pub allocations: u64,
    pub frees: u64,
    pub bytes_allocated: u64,
    #[serde(skip)]
    pub(crate) bytes_freed: u64,
    pub guarded_allocations: u64,
    pub guarded_frees: u64,
    /// The processes whose heap was searched for leaks.
    pub leak_scans: u64,
}

/// A call of `operator new` that was made to fail.
#[derive(serde::Serialize)]
pub struct FailedNew {
    pub size: u64,
    pub stack: Stack,
    /// The command that makes it fail again.
    pub command: String,
}

/// What came of failing `new`, apart from findings and crashes.
#[derive(Default)]
pub struct OutOfMemory {
    /// The allocations that were made to fail, each in a run of its own.
    pub failures: u64,
    /// The runs that never got to the allocation that was to fail.
    pub not_reached: u64,
    /// The failures after which a run had a finding, crashed or hung.
    pub harmful: u64,
    /// The failures whose `bad_alloc` ended the program.
    pub uncaught: Vec<Arc<FailedNew>>,
    /// The failures after which a run passed this time limit.
    pub hangs: Vec<(Arc<FailedNew>, Duration)>,
}

impl Report {
    /// Whether the run should fail.
    pub fn has_errors(&self) -> bool {
        !self.findings.is_empty() || self.out_of_memory.as_ref().is_some_and(|test| test.harmful > 0)
    }
}
