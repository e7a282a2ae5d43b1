//! The report that people read.

mod place;
mod summary;

use std::collections::HashSet;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use opnew_reader::Process;
use opnew_symbols::printable;

use crate::collect::program_name;
use crate::explain::Explanation;
use crate::words::{counted, grouped};
use crate::{Explainer, Finding, Identity, Kind, Report};

/// A suite of death tests crashes by design, many times over.
const CRASHES_SHOWN: usize = 3;

#[derive(Clone, Copy)]
pub struct Layout {
    pub colour: bool,
    /// Show every frame, with its full name.
    pub all_frames: bool,
    /// The most findings to show.
    pub limit: usize,
}

#[derive(Clone, Copy, Default)]
struct Palette {
    error: Style,
    warning: Style,
    note: Style,
    help: Style,
    strong: Style,
    margin: Style,
}

impl Palette {
    fn coloured() -> Self {
        let bold = |colour: AnsiColor| colour.on_default().bold();
        Self {
            error: bold(AnsiColor::Red),
            warning: bold(AnsiColor::Yellow),
            note: bold(AnsiColor::Green),
            help: bold(AnsiColor::Cyan),
            strong: Style::new().bold(),
            margin: bold(AnsiColor::Blue),
        }
    }
}

/// Writes findings as they become known, each only once.
pub struct TextWriter<'a, W> {
    out: W,
    explainer: &'a Explainer,
    layout: Layout,
    palette: Palette,
    shown: HashSet<Identity>,
}

impl<'a, W: Write> TextWriter<'a, W> {
    pub fn new(out: W, explainer: &'a Explainer, layout: Layout) -> Self {
        let palette = if layout.colour { Palette::coloured() } else { Palette::default() };
        Self { out, explainer, layout, palette, shown: HashSet::new() }
    }

    /// Writes a finding unless it was written before, and says whether it did.
    pub fn finding(&mut self, finding: &Finding, name_process: bool) -> io::Result<bool> {
        if self.shown.len() >= self.layout.limit || !self.shown.insert(finding.identity()) {
            return Ok(false);
        }
        self.write_finding(finding, name_process)?;
        self.out.flush().map(|()| true)
    }

    /// Writes the leaks that a process was asked for while it runs.
    pub fn leaks_so_far(&mut self, report: &Report, process: &Process) -> io::Result<()> {
        let leaks: Vec<_> =
            report.findings.iter().filter(|finding| finding.kind() == Kind::Leak).collect();
        for leak in leaks.iter().take(self.layout.limit) {
            self.write_finding(leak, false)?;
        }
        let lost = counted(leaks.iter().map(|leak| leak.bytes()).sum(), "byte");
        let leaks = counted(leaks.len() as u64, "leak");
        self.line(&format!(
            "{} (pid {}) has {leaks} so far, with {lost} lost",
            program_name(process),
            process.pid
        ))
    }

    /// Writes what has not been written yet, then the summary.
    pub fn finish(&mut self, report: &Report) -> io::Result<()> {
        let name_process = report.totals.processes > 1;
        for finding in &report.findings {
            self.finding(finding, name_process)?;
        }
        let (injected, spontaneous): (Vec<_>, Vec<_>) =
            report.crashes.iter().partition(|crash| crash.failed_new.is_some());
        for crash in spontaneous
            .into_iter()
            .take(CRASHES_SHOWN)
            .chain(injected.into_iter().take(self.layout.limit))
        {
            let mut explanation = self.explainer.explain_crash(crash);
            add_circumstances(
                &mut explanation,
                crash.count,
                name_process.then_some(&crash.process),
            );
            self.write_explanation("crash", &explanation)?;
        }
        for (failed, limit) in
            report.out_of_memory.iter().flat_map(|test| &test.hangs).take(self.layout.limit)
        {
            self.write_explanation("hang", &self.explainer.explain_hang(failed, *limit))?;
        }
        self.summary(report)?;
        self.out.flush()
    }

    /// Writes one line in opnew's own voice.
    pub fn line(&mut self, text: &str) -> io::Result<()> {
        let strong = self.palette.strong;
        writeln!(self.out, "{strong}opnew check:{strong:#} {}", printable(text))?;
        self.out.flush()
    }

    fn write_finding(&mut self, finding: &Finding, name_process: bool) -> io::Result<()> {
        let mut explanation = self.explainer.explain(finding);
        let times = if finding.kind() == Kind::Leak { 1 } else { finding.count };
        add_circumstances(&mut explanation, times, name_process.then_some(&finding.process));
        self.write_explanation(finding.kind().name(), &explanation)
    }

    fn write_explanation(&mut self, name: &str, explanation: &Explanation) -> io::Result<()> {
        let Palette { error, strong, note, help, .. } = self.palette;
        writeln!(
            self.out,
            "{error}error[{name}]{error:#}{strong}: {}{strong:#}",
            printable(&explanation.title)
        )?;
        self.place(explanation.stack, explanation.label.as_deref(), true)?;
        for entry in &explanation.notes {
            writeln!(self.out, "{note}note{note:#}: {}", printable(&entry.text))?;
            if let Some(stack) = entry.stack {
                self.place(stack, None, false)?;
            }
        }
        for text in &explanation.help {
            writeln!(self.out, "{help}help{help:#}: {}", printable(text))?;
        }
        writeln!(self.out)
    }
}

fn add_circumstances(explanation: &mut Explanation, times: u64, process: Option<&Process>) {
    let place =
        process.map(|process| format!("in {} (pid {})", program_name(process), process.pid));
    let text = match (times, place) {
        (1, None) => return,
        (1, Some(place)) => format!("this happened {place}"),
        (_, None) => format!("this happened {} times", grouped(times)),
        (_, Some(place)) => format!("this happened {} times, first {place}", grouped(times)),
    };
    explanation.notes.push(crate::explain::Note { text, stack: None });
}
