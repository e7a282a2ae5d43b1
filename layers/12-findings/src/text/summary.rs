//! The closing lines: what was found, and what was not looked at.

use std::io::{self, Write};

use opnew_format::check::Guard;
use opnew_symbols::{first_own, printable};

use super::{CRASHES_SHOWN, TextWriter};
use crate::words::{amount, bytes, counted, grouped, listed};
use crate::{Kind, OutOfMemory, Report};

const UNCAUGHT_SHOWN: usize = 10;

impl<W: Write> TextWriter<'_, W> {
    pub(super) fn summary(&mut self, report: &Report) -> io::Result<()> {
        if let Some(test) = &report.out_of_memory {
            self.out_of_memory(test)?;
        }
        let warning = self.palette.warning;
        for gap in report.gaps.iter().chain(&self.guarded_share(report)) {
            writeln!(self.out, "{warning}warning{warning:#}: {}", printable(gap))?;
        }
        let note = self.palette.note;
        for text in self.left_out(report) {
            writeln!(self.out, "{note}note{note:#}: {}", printable(&text))?;
        }
        let totals = &report.totals;
        if report.findings.is_empty() && totals.allocations == 0 {
            return self.line("nothing was checked: no allocation was seen");
        }
        let processes = if totals.processes > 1 {
            format!(" in {}", counted(totals.processes, "process"))
        } else {
            String::new()
        };
        self.line(&format!(
            "{}; {}, {}, {} allocated{processes}",
            verdict(report),
            counted(totals.allocations, "allocation"),
            counted(totals.frees, "free"),
            bytes(totals.bytes_allocated)
        ))?;
        if report.has_errors() || report.blind {
            return Ok(());
        }
        let reads = match self.explainer.rerun.guard {
            Guard::Off => "reads outside a block or after its release (use --guard)",
            Guard::After => "reads before a block (use --guard=before) or in its padding",
            Guard::Before => "reads past a block's end (use --guard)",
        };
        let leaks = if totals.leak_scans == 0 { "leaks, " } else { "" };
        self.line(&format!(
            "not checked: {leaks}{reads}, uninitialised values, stack and static arrays"
        ))
    }

    fn guarded_share(&self, report: &Report) -> Option<String> {
        let totals = &report.totals;
        let percent =
            |part: u64, all: u64| part.saturating_mul(100).checked_div(all).unwrap_or(100);
        let blocks = percent(totals.guarded_allocations, totals.allocations);
        let frees = percent(totals.guarded_frees, totals.frees);
        let remedy = if blocks > frees { "; --guard-all guards every release" } else { "" };
        (self.explainer.rerun.guards_every_site && blocks.min(frees) < 99).then(|| {
            format!(
                "guard pages covered {blocks}% of the blocks and {frees}% of the releases{remedy}"
            )
        })
    }

    fn left_out(&self, report: &Report) -> Vec<String> {
        let mut notes = Vec::new();
        let unshown = report
            .findings
            .iter()
            .filter(|finding| !self.shown.contains(&finding.identity()))
            .count();
        if unshown > 0 {
            notes.push(format!(
                "{} not shown; raise --max-findings, or see them all with --json",
                counted(unshown as u64, "more finding")
            ));
        }
        let crashes = report.crashes.iter().filter(|crash| crash.failed_new.is_none()).count();
        if crashes > CRASHES_SHOWN {
            notes.push(format!(
                "{} not shown; see them all with --json",
                counted((crashes - CRASHES_SHOWN) as u64, "more crash")
            ));
        }
        if report.excused.blocks > 0 {
            let programs = listed(&report.excused_programs);
            notes.push(format!(
                "system programs ({programs}) leaked {}, which does not fail the run; --only NAME reports them",
                amount(report.excused)
            ));
        }
        if let Some(depth) = report.short_depth {
            notes.push(format!(
                "a stack ended inside library code after {depth} frames; raise --depth to reach your own"
            ));
        }
        let unnamed = report
            .findings
            .iter()
            .filter_map(|finding| first_own(&finding.stack))
            .find(|frame| frame.own && frame.line.is_none());
        if let Some(module) = unnamed.and_then(|frame| frame.module.as_deref()) {
            notes.push(format!(
                "{module} has no line information; build it with -g, or install its debug file"
            ));
        }
        notes
    }

    fn out_of_memory(&mut self, test: &OutOfMemory) -> io::Result<()> {
        let note = self.palette.note;
        if !test.uncaught.is_empty() {
            let failures = counted(test.uncaught.len() as u64, "failure");
            writeln!(
                self.out,
                "{note}note{note:#}: {failures} ended the program with an uncaught std::bad_alloc, which is no finding:"
            )?;
        }
        for failed in test.uncaught.iter().take(UNCAUGHT_SHOWN) {
            let place = first_own(&failed.stack)
                .map_or("an unknown place".into(), |frame| frame.to_string());
            writeln!(self.out, "  {place}\n    {}", printable(&failed.command))?;
        }
        if test.uncaught.len() > UNCAUGHT_SHOWN {
            writeln!(
                self.out,
                "  and {} more; see them all with --json",
                grouped((test.uncaught.len() - UNCAUGHT_SHOWN) as u64)
            )?;
        }
        let uncaught = test.uncaught.len() as u64;
        let missed = match test.not_reached {
            0 => String::new(),
            runs => format!("; {} never got to the new that was to fail", counted(runs, "run")),
        };
        self.line(&format!(
            "{} of new: {} handled, {} uncaught, {} did harm{missed}",
            counted(test.failures, "failure"),
            grouped(test.failures - test.harmful - uncaught),
            grouped(uncaught),
            grouped(test.harmful),
        ))
    }
}

/// `3 findings (1 overrun, 2 leak), 1 suppressed`
fn verdict(report: &Report) -> String {
    let of_kind = |kind: Kind| {
        let count = report.findings.iter().filter(|finding| finding.kind() == kind).count();
        (count > 0).then(|| format!("{} {}", grouped(count as u64), kind.name()))
    };
    let mut verdict = match report.findings.len() as u64 {
        0 => "no findings".to_owned(),
        count => format!(
            "{} ({})",
            counted(count, "finding"),
            Vec::from_iter(Kind::ALL.into_iter().filter_map(of_kind)).join(", ")
        ),
    };
    let hangs = report.out_of_memory.as_ref().map_or(0, |test| test.hangs.len());
    for (count, noun) in [
        (report.crashes.len(), "crash"),
        (hangs, "hang"),
        (report.suppressed.len(), "suppressed finding"),
    ] {
        if count > 0 {
            verdict += &format!(", {}", counted(count as u64, noun));
        }
    }
    verdict
}
