//! Adds up what was checked, and says what was not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use opnew_format::check::{self as record, Gap, LAUNCH, Launch, Settings};
use opnew_reader::{Process, Record};

use super::leaks::last_scan;
use super::selection::{Selection, file_name, is_system};
use crate::Report;
use crate::words::listed;
use opnew_symbols::Symbolizer;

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

const HIDDEN_OPERATORS: &str = "it has a private operator new, as from -static-libstdc++, so pairings and sizes of its new and delete were not checked";
const NOT_LOADED: &str = "not checked: it is static, set-uid, built with a sanitizer or tied to another allocator, or was started without LD_PRELOAD";

/// The gaps of a run, each with the programs that had it.
pub(super) struct Coverage<'a> {
    settings: &'a Settings,
    /// When each process began its last program.
    last_start: HashMap<u32, u64>,
    /// The same, for programs that began by `exec`.
    last_exec: HashMap<u32, u64>,
    counted: BTreeSet<u32>,
    gaps: BTreeMap<&'static str, BTreeSet<String>>,
    own_allocator: bool,
}

impl<'a> Coverage<'a> {
    pub fn new(settings: &'a Settings, records: &[Record]) -> Self {
        let processes = records.iter().map(|record| &record.process);
        let start = |process: &Process| (process.pid, process.started_ns);
        Self {
            settings,
            last_start: processes.clone().map(start).collect(),
            last_exec: processes.filter(|process| !process.forked).map(start).collect(),
            counted: BTreeSet::new(),
            gaps: BTreeMap::new(),
            own_allocator: false,
        }
    }

    /// Names the programs that this one started and that left no record.
    pub fn add_launches(&mut self, record: &Record, selection: &Selection) {
        for (launch, name) in record.entries::<Launch>(LAUNCH) {
            let pid = launch.pid as u32;
            let has_failed = pid == record.process.pid && record.process.exited;
            let is_recorded =
                self.last_exec.get(&pid).is_some_and(|&start| start >= launch.time_ns);
            let name = if name.is_empty() { b"a program given by its descriptor" } else { name };
            let program =
                Process { executable: OsStr::from_bytes(name).into(), ..Process::default() };
            if !has_failed && !is_recorded && selection.includes(&program) {
                self.note(NOT_LOADED, &program.executable);
            }
        }
    }

    fn note(&mut self, gap: &'static str, module: &Path) {
        self.gaps.entry(gap).or_default().insert(file_name(module));
    }

    pub fn add(
        &mut self,
        record: &Record,
        bystander: bool,
        symbolizer: &mut Symbolizer,
        report: &mut Report,
    ) {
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
        let libraries =
            record.modules.iter().filter(|module| !module.is_runtime).map(|module| &module.path);
        for module in libraries
            .chain([&process.executable])
            .filter(|module| !(bystander && is_system(module)))
        {
            if symbolizer.hides_operator_new(module) {
                self.note(HIDDEN_OPERATORS, module);
            }
        }
        if bystander {
            return;
        }
        let is_idle_copy = process.forked && root.allocations.load(Relaxed) == 0;
        let unscanned = self.settings.leaks
            && !is_idle_copy
            && !scanned
            && !replaced
            && !root.has(Gap::LeakScanFailed);
        let noted = GAPS.map(|(gap, text)| (root.has(gap), text));
        let seen = [
            (
                unscanned,
                "not searched for leaks, since a process crashed, was killed, is still running or went on as a program that is not checked",
            ),
            (process.incomplete, "the record ran out of room, so findings may be missing"),
            (process.unrecorded_children > 0, "forked children could not write a record"),
        ];
        for (_, text) in noted.into_iter().chain(seen).filter(|&(applies, _)| applies) {
            self.note(text, &process.executable);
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
