//! Adds one process's record to a profile.

use super::stacks::{Resolver, Stacks};
use super::type_names::TypeNames;
use crate::merge::{Builder, NO_SITE};
use crate::stored::{Catch, Process, Profile, Run, Site, Throw, Usage};
use opnew_format::profile::{
    self as entries, CatchEntry, Origin, SiteEntry, SizesEntry, Slot, ThrowEntry, Totals,
};
use opnew_reader::Record;
use opnew_symbols::demangle_type;
use rustc_hash::{FxHashMap, FxHashSet};

pub const PRIVATE_RUNTIME: &str = "has a private C++ runtime, as from -static-libstdc++, so its new counts as malloc, and its exceptions may be missing";

/// What the command last saw of a running process.
#[derive(Clone, Copy, Default)]
pub(super) struct LastSeen {
    pub at_ns: u64,
    /// The most so far.
    pub resident_bytes: u64,
}

pub(super) struct Importer {
    pub builder: Builder,
    resolver: Resolver,
    types: TypeNames,
    pids: FxHashSet<u32>,
}

impl Importer {
    pub fn new(so_far: Profile) -> Self {
        let mut builder = Builder::default();
        builder.add_profile(so_far);
        Self {
            builder,
            resolver: Resolver::new(),
            types: TypeNames::default(),
            pids: FxHashSet::default(),
        }
    }

    pub fn add(&mut self, record: &Record, last_seen: LastSeen) {
        let totals = record.entries::<Totals>(entries::TOTALS).next().map(|(totals, _)| totals);
        self.add_notes(record, totals.as_ref());
        let Some(mut totals) = totals else { return };
        // One that exits takes stock itself.
        let last_seen = if record.process.exited { LastSeen::default() } else { last_seen };
        totals.peak_resident_bytes = totals.peak_resident_bytes.max(last_seen.resident_bytes);
        let holds_peak = self.add_process(record, &totals);
        let mut stacks = self.resolver.stacks_of(record, &mut self.builder);
        let positions = self.add_sites(&mut stacks, holds_peak.then_some(totals.peak_epoch));
        self.add_timeline(record, &totals, &positions, last_seen.at_ns);
        self.add_throws(&mut stacks);
    }

    pub fn finish(mut self, ended_ns: Option<u64>) -> Profile {
        for problem in self.resolver.symbolizer.problems() {
            self.builder.note(format!("There are {problem}."));
        }
        self.builder.profile.run.duration_ns = ended_ns.map_or(0, |ended| self.since_start(ended));
        self.builder.finish()
    }

    fn since_start(&self, nanoseconds: u64) -> u64 {
        nanoseconds.saturating_sub(self.builder.profile.run.started_ns)
    }

    fn add_notes(&mut self, record: &Record, totals: Option<&Totals>) {
        let (process, program) = (&record.process, record.process.executable.display());
        let lacking = Run::LACKING;
        let is_private = self.resolver.symbolizer.hides_operator_new(&process.executable);
        let notes = [
            (
                process.incomplete,
                format_args!("{lacking} there was no room left to record everything."),
            ),
            (
                process.unrecorded_children > 0,
                format_args!("{lacking} some forked processes could not create their records."),
            ),
            (
                totals.is_some_and(|totals| totals.has_own_malloc != 0),
                format_args!("{lacking} {program} has its own malloc, whose blocks are missing."),
            ),
            (
                totals.is_some_and(|totals| totals.crowded != 0),
                format_args!(
                    "There were so many distinct stacks that the later ones keep only their innermost calls."
                ),
            ),
            (is_private, format_args!("{program} {PRIVATE_RUNTIME}.")),
        ];
        for (_, note) in notes.into_iter().filter(|&(applies, _)| applies) {
            self.builder.note(note.to_string());
        }
    }

    fn add_process(&mut self, record: &Record, totals: &Totals) -> bool {
        let process = Process {
            pid: record.process.pid,
            command: record
                .process
                .arguments
                .iter()
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
            allocations: record
                .entries::<SiteEntry>(entries::SITE)
                .map(|(site, _)| site.counts.allocations)
                .sum(),
            peak_bytes: totals.peak_bytes,
            peak_ns: self.since_start(totals.peak_ns),
            peak_resident_bytes: totals.peak_resident_bytes,
        };
        // A process that calls `exec` leaves a second record.
        let is_new = self.pids.insert(process.pid) || record.process.forked;
        self.builder.profile.run.process_count += u64::from(is_new);
        self.builder.add_processes(vec![process])
    }

    /// Returns the position in the profile of each of the record's sites.
    fn add_sites(&mut self, stacks: &mut Stacks, peak_epoch: Option<u64>) -> Vec<u32> {
        let record = stacks.record;
        let mut mixed_sizes: FxHashMap<_, _> = record
            .entries::<SizesEntry>(entries::SIZES)
            .map(|(entry, _)| (entry.site, Box::new(entry.sizes)))
            .collect();
        let add = |(number, (entry, _)): (u32, (SiteEntry, _))| {
            if entry.counts.allocations == 0 {
                // The process was stopped between making the site and counting its first block.
                return NO_SITE;
            }
            let usage = Usage {
                counts: entry.counts,
                bytes_at_peak: peak_epoch.map_or(0, |epoch| entry.bytes_at_peak(epoch)),
                smallest: entry.smallest,
                largest: entry.largest,
                first_ns: self.since_start(entry.first_ns),
                last_ns: self.since_start(entry.last_ns),
                mixed_sizes: mixed_sizes.remove(&number),
            };
            let stack = stacks.node(entry.stack, &mut self.resolver, &mut self.builder);
            let type_name = self.types.of_site(
                &entry,
                stack,
                stacks,
                &mut self.resolver.symbolizer,
                &mut self.builder,
            );
            self.builder.add_site(Site {
                stack,
                origin: Origin::from_code(entry.origin),
                type_name,
                usage,
            })
        };
        (0..).zip(record.entries(entries::SITE)).map(add).collect()
    }

    fn add_timeline(
        &mut self,
        record: &Record,
        totals: &Totals,
        positions: &[u32],
        last_seen_ns: u64,
    ) {
        let rebase = |(slot, _): (Slot, _)| {
            let start_ns = self.since_start(slot.start_ns);
            Slot { start_ns, end_ns: self.since_start(slot.end_ns).max(start_ns), ..slot }
        };
        let mut slots: Vec<_> =
            record.entries(entries::SLOT).take(totals.slots as usize).map(rebase).collect();
        // The timeline is the sum of all processes, so one that ends must take its memory out of it.
        let mut whole = Slot::default();
        slots.iter().for_each(|slot| whole.absorb(slot));
        let end_ns = self.since_start(last_seen_ns).max(whole.end_ns);
        let (growth, resident_growth) = (-whole.growth, -whole.resident_growth);
        slots.push(Slot { start_ns: end_ns, end_ns, growth, resident_growth, ..Slot::default() });
        self.builder.add_slots(slots.into_iter(), positions);
    }

    fn add_throws(&mut self, stacks: &mut Stacks) {
        let record = stacks.record;
        let mut throws = Vec::new();
        for (entry, name) in record.entries::<ThrowEntry>(entries::THROW) {
            let type_name = self.builder.text(&demangle_type(&String::from_utf8_lossy(name)));
            let stack = stacks.node(entry.stack, &mut self.resolver, &mut self.builder);
            throws.push(Throw { type_name, stack, count: entry.count, catches: Vec::new() });
        }
        for (entry, _) in record.entries::<CatchEntry>(entries::CATCH) {
            if let Some(throw) = throws.get_mut(entry.throw as usize) {
                let stack = stacks.node(entry.stack, &mut self.resolver, &mut self.builder);
                throw.catches.push(Catch { stack, count: entry.count });
            }
        }
        throws.into_iter().for_each(|throw| self.builder.add_throw(throw));
    }
}
