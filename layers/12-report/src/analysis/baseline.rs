//! What has changed since an earlier profile.

use super::{Line, Report, short_name};
use crate::stored::{Owner, Usage};
use crate::units::share;
use opnew_symbols::file_name;
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Figures {
    pub allocations: u64,
    pub bytes_allocated: u64,
    pub bytes_at_peak: u64,
    pub live_bytes_at_exit: u64,
}

impl Figures {
    pub fn add(&mut self, usage: &Usage) {
        self.allocations += usage.counts.allocations;
        self.bytes_allocated += usage.counts.bytes_allocated;
        self.bytes_at_peak += usage.bytes_at_peak;
        self.live_bytes_at_exit += usage.counts.live_bytes();
    }

    pub fn to_array(self) -> [u64; 4] {
        [self.allocations, self.bytes_allocated, self.bytes_at_peak, self.live_bytes_at_exit]
    }
}

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub before: Figures,
    pub after: Figures,
    /// Largest first.
    pub changes: Vec<Change>,
}

#[derive(Default, Serialize)]
pub(crate) struct Change {
    /// Where its busiest line is now, or was if it is gone.
    pub place: String,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub before: Figures,
    pub after: Figures,
}

impl Comparison {
    pub(super) fn new(baseline: &Report, current: &Report) -> Self {
        // A build without debug information names no files.
        let with_files = [baseline, current].iter().all(|report| {
            let mut own = report
                .lines
                .iter()
                .filter_map(|line| line.place)
                .filter(|place| place.frame.owner == Owner::Program);
            own.any(|place| place.frame.file.is_some())
        });
        let mut changes = FxHashMap::<_, Change>::default();
        for (report, is_current) in [(current, true), (baseline, false)] {
            for line in &report.lines {
                let change =
                    changes.entry(identity(report, line, with_files)).or_insert_with(|| Change {
                        place: report.places.describe(line.place),
                        ..Change::default()
                    });
                let type_name = report.profile.text(line.type_name).map(short_name);
                let is_first =
                    change.before == Figures::default() && change.after == Figures::default();
                change.type_name =
                    type_name.filter(|name| is_first || change.type_name.as_ref() == Some(name));
                if is_current { &mut change.after } else { &mut change.before }.add(&line.usage);
            }
        }
        let [before, after] = [baseline, current].map(|report| {
            let mut figures = Figures::default();
            figures.add(&report.total);
            Figures { bytes_at_peak: report.profile.peak_bytes(), ..figures }
        });
        let weight = |change: &Change| {
            let [old, new, all_old, all_new] =
                [change.before, change.after, before, after].map(Figures::to_array);
            (0..3)
                .map(|figure| {
                    share(old[figure].abs_diff(new[figure]), all_old[figure].max(all_new[figure]))
                })
                .sum::<f64>()
        };
        let mut changes: Vec<_> =
            changes.into_values().filter(|change| change.before != change.after).collect();
        changes.sort_by(|a, b| weight(b).total_cmp(&weight(a)).then_with(|| a.place.cmp(&b.place)));
        Self { before, after, changes }
    }
}

/// What a rebuild keeps: the function, and the name of its file. Lines, addresses and folders move.
fn identity<'a>(
    report: &Report<'a>,
    line: &Line,
    with_file: bool,
) -> Option<(Option<&'a str>, Option<&'a str>)> {
    let place = line.place?;
    Some(match report.profile.text(place.frame.function) {
        Some(function) => (
            Some(function),
            report.profile.text(place.frame.file).filter(|_| with_file).map(file_name),
        ),
        None => (None, report.places.module_name(place)),
    })
}
