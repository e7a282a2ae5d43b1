//! Adds up what was checked, and says what was not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use opnew_format::check::{self as record, Gap, Settings};
use opnew_reader::Record;
use opnew_symbols::hides_operator_new;

use super::leaks::last_scan;
use super::selection::program_name;
use crate::Report;
use crate::words::listed;

const GAPS: [(Gap, &str); 6] = [
    (
        Gap::OwnOperators,
        "the program has its own operator new or delete, so only the malloc blocks behind them were checked",
    ),
    (Gap::OwnMalloc, "the program has its own malloc, whose blocks were not checked"),
    (
        Gap::GuardMappings,
        "there were more blocks than vm.max_map_count lets this kernel guard; Linux 6.13 has no such limit",
    ),
    (
        Gap::GuardMemory,
        "there were more blocks than could be guarded in half of this machine's memory",
    ),
    (Gap::LeakScanFailed, "leaks could not be searched for, for want of /proc or of memory"),
    (
        Gap::ThreadNotStopped,
        "a thread did not stop for the leak scan, so a block that only its registers held shows as lost",
    ),
];

const HIDDEN_OPERATORS: &str = "the program has a private operator new, as from -static-libstdc++, so pairings and sizes of new and delete were not checked";

/// The gaps of a run, each with the programs that had it.
pub(super) struct Coverage<'a> {
    settings: &'a Settings,
    /// When each process began its last program.
    last_start: HashMap<u32, u64>,
    counted: BTreeSet<u32>,
    gaps: BTreeMap<&'static str, BTreeSet<String>>,
    own_allocator: bool,
    /// Whether each program hides its operators.
    hiding: HashMap<PathBuf, bool>,
}

impl<'a> Coverage<'a> {
    pub fn new(settings: &'a Settings, records: &[Record]) -> Self {
        let last_start =
            records.iter().map(|record| (record.process.pid, record.process.started_ns)).collect();
        Self {
            settings,
            last_start,
            counted: BTreeSet::new(),
            gaps: BTreeMap::new(),
            own_allocator: false,
            hiding: HashMap::new(),
        }
    }

    pub fn add(&mut self, record: &Record, bystander: bool, report: &mut Report) {
        let process = &record.process;
        let root: record::Totals = record.root();
        let scanned = last_scan(record).is_some();
        let replaced = self.last_start[&process.pid] != process.started_ns;

        let totals = &mut report.totals;
        totals.processes += u64::from(self.counted.insert(process.pid));
        totals.allocations += root.allocations.load(Relaxed);
        totals.frees += root.releases.load(Relaxed);
        totals.bytes_allocated += root.bytes_allocated.load(Relaxed);
        totals.bytes_freed += root.bytes_released.load(Relaxed);
        totals.guarded_allocations += root.guarded_allocations.load(Relaxed);
        totals.guarded_frees += root.guarded_releases.load(Relaxed);
        totals.leak_scans += u64::from(scanned);
        self.own_allocator |= root.has(Gap::OwnMalloc) || root.has(Gap::OwnOperators);
        if bystander {
            return;
        }
        let unscanned =
            self.settings.leaks && !scanned && !replaced && !root.has(Gap::LeakScanFailed);
        let noted = GAPS.map(|(gap, text)| (root.has(gap), text));
        let hides_operators = *self
            .hiding
            .entry(process.executable.clone())
            .or_insert_with_key(|path| hides_operator_new(path));
        let seen = [
            (hides_operators, HIDDEN_OPERATORS),
            (
                unscanned,
                "not searched for leaks, since a process crashed, was killed, is still running or went on as a program that is not checked",
            ),
            (process.incomplete, "the record ran out of room, so findings may be missing"),
            (process.unrecorded_children > 0, "forked children could not write a record"),
        ];
        for (_, text) in noted.into_iter().chain(seen).filter(|&(applies, _)| applies) {
            self.gaps.entry(text).or_default().insert(program_name(process));
        }
    }

    pub fn finish(self, report: &mut Report) {
        report.blind =
            report.totals.processes == 0 || self.own_allocator && report.totals.allocations == 0;
        for (text, programs) in self.gaps {
            report.gaps.push(format!("{}: {text}", listed(&programs)));
        }
    }
}
