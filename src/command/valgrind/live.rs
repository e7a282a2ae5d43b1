//! What happens while the program still runs.

use super::children::is_wanted;
use super::flags::Flags;
use crate::check::watch::{Observer, Reaction};
use anyhow::Result;
use opnew_findings::valgrind::Log;
use opnew_findings::{Collector, Explainer, Report};
use opnew_reader::Record;
use std::collections::BTreeMap;
use std::io::Write;

/// Carries out `--exit-on-first-error`, and keeps a draft in the log file: CTest ends a test that
/// takes too long with `SIGKILL`.
pub struct Live<'a> {
    collector: Collector,
    flags: &'a Flags,
    explainer: &'a Explainer,
    /// The log so far of each process.
    drafts: BTreeMap<u32, Vec<u8>>,
}

impl<'a> Live<'a> {
    pub fn new(collector: Collector, flags: &'a Flags, explainer: &'a Explainer) -> Self {
        Self { collector, flags, explainer, drafts: BTreeMap::new() }
    }

    /// Clears the log for its final text.
    pub fn finish(self) -> Result<Collector> {
        if !self.drafts.is_empty() {
            self.flags.text_to.prepare()?;
        }
        Ok(self.collector)
    }

    fn write_draft(&mut self, record: &Record, report: &Report) -> Result<()> {
        let mut draft = Vec::new();
        Log::new(&record.process, report, self.explainer, &self.flags.log)
            .write_text(&mut draft)?;
        self.drafts.insert(record.process.pid, draft);
        let log = &self.flags.text_to;
        log.prepare()?;
        self.drafts
            .iter()
            .filter(|&(&pid, _)| pid == record.process.pid || !log.is_per_process())
            .try_for_each(|(&pid, draft)| log.write(pid, |out| out.write_all(draft)))
    }
}

impl Observer for Live<'_> {
    fn mistakes(&mut self, record: &Record, is_first_process: bool) -> Reaction {
        let is_logged = self.flags.text_to.is_file() && !self.flags.xml;
        let is_traced = is_first_process || is_wanted(&record.process, self.flags);
        if !is_traced || !(is_logged || self.flags.settings.stop) {
            return Reaction::Continue;
        }
        let mut report = Report::default();
        report.findings = self.collector.mistakes(record);
        if report.findings.is_empty() {
            return Reaction::Continue;
        }
        if is_logged {
            // The final text will meet the same trouble, and tell of it.
            let _ = self.write_draft(record, &report);
        }
        if self.flags.settings.stop { Reaction::Kill } else { Reaction::Continue }
    }

    fn leak_scan(&mut self, _: &Record) {}
}
