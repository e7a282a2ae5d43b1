//! The summary for a terminal.

use super::distributions::{chart, commonest, lifetime_label, median, size_label};
use super::table::{Table, fit};
use crate::analysis::{Comparison, Figures, Line, Order, Report, short_name};
use crate::stored::{Profile, Usage};
use crate::units::{bytes, count, counted, duration, percent, share};
use opnew_symbols::printable;
use std::cmp::Reverse;
use std::io::{self, Write};

const BOLD: anstyle::Style = anstyle::Style::new().bold();
const CHART_WIDTH: usize = 60;

pub struct TextOptions {
    /// Rows in each table.
    pub rows: usize,
    /// Lines are cut to this many characters.
    pub width: usize,
}

/// The totals, in one sentence.
pub fn headline(profile: &Profile) -> String {
    let sum =
        |figure: fn(&Usage) -> u64| profile.sites.iter().map(|site| figure(&site.usage)).sum();
    format!(
        "{}{} of {} in all; peak {}; {} live at exit",
        if profile.run.sample_interval > 0 { "about " } else { "" },
        counted(sum(|usage| usage.counts.allocations), "allocation"),
        bytes(sum(|usage| usage.counts.bytes_allocated)),
        bytes(profile.peak_bytes()),
        bytes(sum(|usage| usage.counts.live_bytes())),
    )
}

/// Headings carry ANSI styles, which `anstream` removes where they are not wanted.
pub fn text(report: &Report, options: &TextOptions, output: &mut dyn Write) -> io::Result<()> {
    let mut page = Page { report, options, output };
    page.overview()?;
    match &report.comparison {
        Some(comparison) => page.changes(comparison),
        None => page.details(),
    }?;
    page.advice()
}

struct Page<'a> {
    report: &'a Report<'a>,
    options: &'a TextOptions,
    output: &'a mut dyn Write,
}

impl Page<'_> {
    fn line(&mut self, line: &str) -> io::Result<()> {
        writeln!(self.output, "{}", fit(line, self.options.width))
    }

    fn table(&mut self, table: &Table) -> io::Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        let mut lines = table.lines();
        writeln!(
            self.output,
            "\n{BOLD}{}{BOLD:#}",
            fit(&lines.next().unwrap_or_default(), self.options.width)
        )?;
        lines.try_for_each(|line| self.line(&line))
    }

    fn overview(&mut self) -> io::Result<()> {
        let (profile, counts) = (self.report.profile, &self.report.total.counts);
        let run = &profile.run;
        let processes = counted(run.process_count, "process");
        let sampling = if run.sample_interval > 0 {
            format!(", one sample in {}", bytes(run.sample_interval))
        } else {
            String::new()
        };
        let command = fit(&printable(&run.command.join(" ")), self.options.width / 2);
        writeln!(
            self.output,
            "{BOLD}{command}{BOLD:#}: {}, {processes}{sampling}",
            duration(run.duration_ns)
        )?;
        self.line(&headline(profile))?;
        run.notes.iter().try_for_each(|note| writeln!(self.output, "note: {}", printable(note)))?;
        let Some(process) = profile.processes.first().filter(|_| counts.allocations > 0) else {
            return Ok(());
        };

        let columns = self.options.width.saturating_sub(55).clamp(10, CHART_WIDTH);
        let resident = Some(process.peak_resident_bytes).filter(|&resident| resident > 0);
        let resident = resident
            .map(|resident| format!("; at most {} resident", bytes(resident)))
            .unwrap_or_default();
        self.line(&format!(
            "  heap       {} peak at {}{resident}",
            chart(&self.report.timeline, columns),
            duration(process.peak_ns)
        ))?;
        self.line(&format!("  sizes      {}", commonest(&self.report.total.sizes(), size_label)))?;
        if counts.frees > 0 {
            self.line(&format!("  lifetimes  {}", commonest(&counts.lifetimes, lifetime_label)))?;
            let of_frees = |part| percent(share(part, counts.frees));
            let [temporary, outgrown, remote] =
                [counts.temporary, counts.outgrown, counts.freed_by_other_thread].map(of_frees);
            let votes =
                [counts.newest_first + counts.alone, counts.oldest_first, counts.out_of_order];
            let [lifo, fifo, random] = votes.map(|part| percent(share(part, votes.iter().sum())));
            self.line(&format!("  frees      {lifo} LIFO, {fifo} FIFO, {random} random; {temporary} temporary, {outgrown} outgrown, {remote} by another thread"))?;
        }
        Ok(())
    }

    fn details(&mut self) -> io::Result<()> {
        let (report, rows) = (self.report, self.options.rows);
        let busiest = report.lines.iter().take(rows).map(|line| {
            let (usage, counts) = (&line.usage, &line.usage.counts);
            let size = format!(
                "{}{}",
                if usage.smallest == usage.largest { "" } else { "≤" },
                bytes(usage.largest)
            );
            let lifetime = median(&counts.lifetimes).map_or("-".to_owned(), lifetime_label);
            [
                count(counts.allocations),
                bytes(counts.bytes_allocated),
                size,
                lifetime,
                Order::label(Order::of(counts)).to_owned(),
                describe(report, line),
            ]
        });
        self.table(&Table::new(
            ["blocks", "bytes", "size", "lifetime", "order", "Most allocations"],
            busiest,
        ))?;
        self.holders("At the peak", rows, |usage| usage.bytes_at_peak)?;
        self.holders("Live at exit", rows.div_ceil(2), |usage| usage.counts.live_bytes())?;

        let types = report.types.iter().take(rows).map(|group| {
            let counts = &group.usage.counts;
            [
                count(counts.allocations),
                bytes(counts.bytes_allocated),
                bytes(group.usage.bytes_at_peak),
                short_name(&report.profile.texts[group.name]),
            ]
        });
        self.table(&Table::new(["blocks", "bytes", "at peak", "Types"], types))?;
        self.phases()?;

        let throws = report.throws.iter().take(rows.div_ceil(2)).map(|throw| {
            let location = |stack| report.places.location(report.places.of(stack));
            let handler = throw.catches.iter().max_by_key(|catch| catch.count);
            let handler = handler.map_or("not caught".to_owned(), |catch| {
                format!("caught at {}", location(catch.stack))
            });
            [
                count(throw.count),
                format!(
                    "{} from {}, {handler}",
                    short_name(&report.profile.texts[throw.type_name]),
                    location(throw.stack)
                ),
            ]
        });
        self.table(&Table::new(["thrown", "Exceptions"], throws))
    }

    fn holders(&mut self, title: &str, rows: usize, figure: fn(&Usage) -> u64) -> io::Result<()> {
        let report = self.report;
        let mut lines: Vec<_> =
            report.lines.iter().filter(|line| figure(&line.usage) > 0).collect();
        lines.sort_by_key(|line| Reverse(figure(&line.usage)));
        let row = |line: &&Line| {
            [
                bytes(figure(&line.usage)),
                percent(share(figure(&line.usage), figure(&report.total))),
                describe(report, line),
            ]
        };
        self.table(&Table::new(["bytes", "share", title], lines.iter().take(rows).map(row)))
    }

    fn phases(&mut self) -> io::Result<()> {
        let report = self.report;
        let rows = (1..).zip(&report.phases).filter(|_| report.phases.len() > 1).map(
            |(number, phase): (u32, _)| {
                let size = median(&phase.activity.sizes).map_or("-".to_owned(), size_label);
                let leader = phase.leaders.first().map_or("many lines".to_owned(), |&line| {
                    describe(report, &report.lines[line as usize])
                });
                [
                    number.to_string(),
                    duration(phase.start_ns),
                    count(phase.activity.allocations),
                    size,
                    bytes(phase.highest_bytes),
                    leader,
                ]
            },
        );
        self.table(&Table::new(["phase", "from", "blocks", "size", "heap", "Led by"], rows))
    }

    fn changes(&mut self, comparison: &Comparison) -> io::Result<()> {
        let row = |before: Figures, after: Figures, place: String| {
            let [old, new] = [before, after].map(Figures::to_array);
            let [blocks, total, peak, live] = [0, 1, 2, 3]
                .map(|at| difference(old[at], new[at], if at == 0 { count } else { bytes }));
            [blocks, total, peak, live, place]
        };
        let changes = comparison.changes.iter().take(4 * self.options.rows).map(|change| {
            let state = match (change.before.allocations, change.after.allocations) {
                (0, _) => "new: ",
                (_, 0) => "gone: ",
                _ => "",
            };
            row(change.before, change.after, format!("{state}{}", change.place))
        });
        let total = row(comparison.before, comparison.after, "the whole program".to_owned());
        self.table(&Table::new(
            ["blocks", "bytes", "at peak", "at exit", "Change from the baseline"],
            [total].into_iter().chain(changes),
        ))
    }

    fn advice(&mut self) -> io::Result<()> {
        let report = self.report;
        let rows = report.advice.iter().take(self.options.rows).flat_map(|advice| {
            let location = report.places.location(report.lines[advice.lines[0] as usize].place);
            let others = if advice.lines.len() > 1 {
                format!(" and {} more", advice.lines.len() - 1)
            } else {
                String::new()
            };
            [
                [percent(advice.weight), format!("{location}{others}: {}", advice.action)],
                [String::new(), format!("  {}", advice.evidence)],
            ]
        });
        self.table(&Table::new(["weight", "Advice"], rows))
    }
}

fn describe(report: &Report, line: &Line) -> String {
    let place = report.places.describe(line.place);
    report
        .profile
        .text(line.type_name)
        .map(|name| format!("{place} [{}]", short_name(name)))
        .unwrap_or(place)
}

fn difference(before: u64, after: u64, show: fn(u64) -> String) -> String {
    let sign = if after > before { '+' } else { '-' };
    match before.abs_diff(after) {
        0 => "0".to_owned(),
        change => format!("{sign}{}", show(change)),
    }
}
