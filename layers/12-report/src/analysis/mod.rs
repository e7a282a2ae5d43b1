//! The answers that every form of report shows.

mod advice;
mod baseline;
mod groups;
mod order;
mod phases;
mod places;
mod timeline;

pub(crate) use advice::Advice;
pub(crate) use baseline::{Comparison, Figures};
pub(crate) use groups::{Line, TypeGroup};
pub(crate) use order::Order;
pub(crate) use phases::Phase;
pub(crate) use places::{Place, Places, short_name};
pub(crate) use timeline::Point;

use crate::stored::{Profile, Throw, Usage};
use std::cmp::Reverse;

/// A profile and its analysis.
pub struct Report<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) places: Places<'a>,
    pub(crate) total: Usage,
    /// Sites grouped by the line that they are blamed on, most allocations first.
    pub(crate) lines: Vec<Line>,
    /// Most bytes first.
    pub(crate) types: Vec<TypeGroup>,
    pub(crate) timeline: Vec<Point>,
    pub(crate) phases: Vec<Phase>,
    /// Most frequent first.
    pub(crate) throws: Vec<&'a Throw>,
    /// Heaviest first.
    pub(crate) advice: Vec<Advice>,
    pub(crate) comparison: Option<Comparison>,
}

impl<'a> Report<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let places = Places::new(profile);
        let (lines, line_of_site) = groups::by_line(profile, &places);
        let mut total = Usage::default();
        lines.iter().for_each(|line| total.add(&line.usage));
        let timeline = timeline::points(&profile.timeline);
        let mut throws: Vec<_> = profile.throws.iter().collect();
        throws.sort_by_key(|throw| Reverse(throw.count));
        let mut report = Self {
            profile,
            types: groups::by_type(&lines),
            phases: phases::find(profile, &timeline, &line_of_site),
            places,
            total,
            lines,
            timeline,
            throws,
            advice: Vec::new(),
            comparison: None,
        };
        report.advice = advice::give(&report);
        report
    }

    /// Adds what has changed since `baseline`.
    pub fn compare_with(&mut self, baseline: &Report) {
        self.comparison = Some(Comparison::new(baseline, self));
    }
}
