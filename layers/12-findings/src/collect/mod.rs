//! Merges the records of a process tree into one report.

mod coverage;
mod escapes;
mod leaks;
mod misuse;
mod operators;
mod resolver;
mod selection;

use std::cmp::Reverse;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use opnew_format::StackId;
use opnew_format::check::Settings;
use opnew_reader::Record;
use opnew_symbols::{Stack, Symbolizer};

use coverage::Coverage;
use resolver::Resolver;
pub use selection::Selection;
pub(crate) use selection::program_name;

use crate::{Crash, Finding, Identity, Kind, Report, Suppressions};

pub struct Collector {
    pub settings: Settings,
    pub selection: Selection,
    /// Whether reachable blocks are shown, and not just added up.
    pub show_reachable: bool,
    suppressions: Suppressions,
    symbolizer: Symbolizer,
}

impl Collector {
    pub fn new(settings: Settings, selection: Selection, suppressions: Suppressions) -> Self {
        Self {
            settings,
            selection,
            show_reachable: false,
            suppressions,
            symbolizer: Symbolizer::default(),
        }
    }

    /// The report on a run. `records` are oldest first, so they start with the program's own.
    pub fn report(&mut self, records: &[Record]) -> Report {
        self.report_on_first(records.len(), records)
    }

    /// Like [`Self::report`], where the later records only tell what became of the processes.
    pub fn report_on_first(&mut self, count: usize, records: &[Record]) -> Report {
        let mut report = Report::default();
        let mut coverage = Coverage::new(&self.settings, records);
        let (mut findings, mut crashes) = (Vec::new(), Vec::new());
        let subject = self.selection.subject(records);
        let name_reachable = self.show_reachable || !self.suppressions.is_empty();
        for record in &records[..count] {
            coverage.add_launches(record, &self.selection);
        }
        for record in
            records[..count].iter().filter(|record| self.selection.includes(&record.process))
        {
            let bystander = self.selection.is_bystander(&record.process, subject);
            let process = Arc::new(record.process.clone());
            let resolver = &mut Resolver { record, symbolizer: &mut self.symbolizer };
            coverage.add(record, bystander, resolver.symbolizer, &mut report);
            let mut mistakes = misuse::findings(resolver, &process);
            let mut ancestors = forked_from(record, records);
            while !mistakes.is_empty()
                && let Some(parent) = ancestors.next()
            {
                mistakes.retain(|finding| !misuse::is_inherited(finding, parent));
            }
            findings.extend(mistakes);
            crashes.extend(misuse::crashes(resolver, &process));
            if let Some(scan) = leaks::last_scan(record) {
                let scanned = leaks::read(resolver, &process, &scan, bystander, name_reachable);
                findings.extend(scanned.leaks);
                report.reachable.extend(scanned.reachable);
                report.excused += scanned.excused;
                report
                    .excused_programs
                    .extend((scanned.excused.blocks > 0).then(|| program_name(&process)));
            }
        }
        coverage.finish(&mut report);
        report.gaps.extend(self.symbolizer.problems());
        report.crashes = merged(crashes, Crash::identity, |crash, same| crash.count += same.count);
        report.reachable.retain(|blocks| !self.suppressions.cover_reachable(&blocks.allocated));
        (report.suppressed, report.findings) =
            sorted(findings).into_iter().partition(|finding| self.suppressions.cover(finding));
        report.short_depth = report
            .findings
            .iter()
            .any(|finding| finding.is_cut_in_library(self.settings.depth))
            .then_some(self.settings.depth);
        report
    }

    /// The mistakes that a running process has made so far, without its leaks.
    pub fn mistakes(&mut self, record: &Record) -> Vec<Finding> {
        let resolver = &mut Resolver { record, symbolizer: &mut self.symbolizer };
        let mut findings = misuse::findings(resolver, &Arc::new(record.process.clone()));
        findings.retain(|finding| {
            self.selection.includes(&record.process) && !self.suppressions.cover(finding)
        });
        findings
    }

    /// The records of the programs that the run is about, without shells, compilers and the like.
    pub fn subjects<'a>(&self, records: &'a [Record]) -> Vec<&'a Record> {
        let subject = self.selection.subject(records);
        let is_subject = |process| {
            self.selection.includes(process) && !self.selection.is_bystander(process, subject)
        };
        records.iter().filter(|record| is_subject(&record.process)).collect()
    }

    pub fn stack(&mut self, record: &Record, id: StackId) -> Stack {
        Resolver { record, symbolizer: &mut self.symbolizer }.stack(id)
    }
}

/// The records of the processes that this one is a copy of, nearest first.
fn forked_from<'a>(record: &'a Record, records: &'a [Record]) -> impl Iterator<Item = &'a Record> {
    let parent = |&Record { process: child, .. }: &&'a Record| {
        let is_parent = |Record { process, .. }: &&Record| {
            process.pid == child.parent_pid && process.started_ns < child.started_ns
        };
        child.forked.then(|| records.iter().rfind(is_parent))?
    };
    std::iter::successors(Some(record), parent).skip(1)
}

fn sorted(findings: Vec<Finding>) -> Vec<Finding> {
    let mut findings = merged(findings, Finding::identity, Finding::absorb);
    findings
        .sort_by_key(|finding| (finding.kind() == Kind::Leak).then(|| Reverse(finding.bytes())));
    findings
}

fn merged<T>(items: Vec<T>, identity: fn(&T) -> Identity, absorb: fn(&mut T, &T)) -> Vec<T> {
    let mut places = HashMap::new();
    let mut distinct = Vec::new();
    for item in items {
        match places.entry(identity(&item)) {
            Entry::Occupied(place) => absorb(&mut distinct[*place.get()], &item),
            Entry::Vacant(place) => {
                place.insert(distinct.len());
                distinct.push(item);
            }
        }
    }
    distinct
}
