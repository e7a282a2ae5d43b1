//! Everything that is known about a run.

use std::collections::{BTreeSet, HashMap};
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
    /// The depth of stacks, if one of them ended before it reached the program's own code.
    pub(crate) short_depth: Option<usize>,
    /// What could not be checked, a sentence each.
    pub gaps: Vec<String>,
    /// The checker was kept from its work, so the lack of findings means nothing.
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
    /// Adds what followed one failed allocation, leaving out what the report has already.
    /// `hung` is the time limit, if the run passed it.
    pub fn add_failure(
        &mut self,
        failed: Arc<FailedNew>,
        mut findings: Vec<Finding>,
        mut crashes: Vec<Crash>,
        hung: Option<Duration>,
    ) {
        let known: HashMap<_, _> = (self
            .findings
            .iter()
            .map(|finding| (finding.identity(), finding.failed_new.is_some())))
        .chain(self.crashes.iter().map(|crash| (crash.identity(), crash.failed_new.is_some())))
        .collect();
        // What happens without any failure is not this one's doing.
        findings.retain(|finding| known.get(&finding.identity()) != Some(&false));
        crashes.retain(|crash| known.get(&crash.identity()) != Some(&false));
        let uncaught = crashes.extract_if(.., |crash| crash.is_uncaught_exception()).count() > 0;

        let test = self.out_of_memory.get_or_insert_default();
        test.failures += 1;
        test.hangs.extend(hung.map(|limit| (failed.clone(), limit)));
        if !findings.is_empty() || !crashes.is_empty() || hung.is_some() {
            test.harmful += 1;
        } else if uncaught {
            test.uncaught.push(failed.clone());
        }
        let failed_new = Some(failed);
        let findings =
            findings.into_iter().filter(|finding| !known.contains_key(&finding.identity()));
        self.findings
            .extend(findings.map(|finding| Finding { failed_new: failed_new.clone(), ..finding }));
        let crashes = crashes.into_iter().filter(|crash| !known.contains_key(&crash.identity()));
        self.crashes.extend(crashes.map(|crash| Crash { failed_new: failed_new.clone(), ..crash }));
    }

    /// Whether the run should fail.
    pub fn has_errors(&self) -> bool {
        !self.findings.is_empty()
            || self.out_of_memory.as_ref().is_some_and(|test| test.harmful > 0)
    }
}
