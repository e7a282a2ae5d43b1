//! `opnew check`: runs a program under the checker and reports on its process tree.

pub mod arguments;
mod fail_new;
pub mod run;
pub mod watch;

pub use arguments::Arguments;

use crate::destination::{Destination, cannot_write};
use crate::launch::{Program, exit_like};
use anyhow::{Context, Result, ensure};
use arguments::Failure;
use opnew_findings::{
    Collector, Explainer, Suppressions, TextWriter, append_suppressions, write_json, write_sarif,
};
use opnew_reader::Record;
use run::CheckedRun;
use std::io::{self, BufWriter, Stderr};
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};
use std::time::Instant;
use watch::{Observer, Reaction};

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let program = Program::find(&arguments.program.words)?;
    let settings = arguments.settings();
    let each = arguments.fail_new == Some(Failure::Each);
    ensure!(each || arguments.fail_in.is_empty(), "--fail-in needs --fail-new each");
    // A path that cannot be written should not cost the user a whole run.
    if let Some(path) = &arguments.write_suppressions {
        append_suppressions(path, &[]).with_context(|| cannot_write(path))?;
    }
    let suppressions = Suppressions::read(&arguments.suppressions)?;
    let mut run = CheckedRun::prepare(&program, &settings)?;
    let inputs = || arguments.suppressions.iter().chain([&program.path]);
    let prepare = |name: &Option<PathBuf>| {
        name.as_deref().map(|name| Destination::prepare(name, inputs())).transpose()
    };
    let (json, sarif) = (prepare(&arguments.json)?, prepare(&arguments.sarif)?);
    Destination::ensure_distinct(json.iter().chain(&sarif))?;
    let explainer = Explainer::new(arguments.rerun());
    let mut live = Live {
        collector: Collector::new(settings, arguments.selection(), suppressions),
        text: TextWriter::new(BufWriter::new(io::stderr()), &explainer, arguments.layout()),
    };

    let input = each.then(|| fail_new::Input::capture(&mut run.command)).transpose()?;
    let started = Instant::now();
    let (status, records) = run.watch(arguments.wait, &mut live)?;
    let Live { mut collector, mut text } = live;
    let mut report = collector.report(&records);
    run::note_blindness(&program, &records, &mut report);
    match input {
        Some(input) => {
            let campaign = fail_new::Campaign::new(&program, &arguments, input, started.elapsed())?;
            campaign.run(&records, &mut collector, &explainer.rerun, &mut report)?;
        }
        None => fail_new::note_single(&records, &mut collector, &explainer.rerun, &mut report),
    }

    // With standard error closed, the files and the exit status still tell.
    let _ = text.finish(&report);
    json.map(|file| file.write(|out| write_json(out, &report, &explainer))).transpose()?;
    sarif.map(|file| file.write(|out| write_sarif(out, &report, &explainer))).transpose()?;
    if let Some(path) = &arguments.write_suppressions {
        let added =
            append_suppressions(path, &report.findings).with_context(|| cannot_write(path))?;
        let _ = text.line(&format!(
            "suppressions added: {added}; use them with --suppressions {}",
            path.display()
        ));
    }
    Ok(exit_code(status, report.blind, report.has_errors(), arguments.error_exitcode))
}

/// A run in which the checker was blind must not pass for a clean one.
pub fn exit_code(
    status: ExitStatus,
    is_blind: bool,
    has_errors: bool,
    error_exitcode: u8,
) -> ExitCode {
    if has_errors && error_exitcode != 0 {
        ExitCode::from(error_exitcode)
    } else if is_blind && status.success() {
        ExitCode::from(2)
    } else {
        exit_like(status)
    }
}

/// Prints what happens while the program still runs.
struct Live<'a> {
    collector: Collector,
    text: TextWriter<'a, BufWriter<Stderr>>,
}

impl Observer for Live<'_> {
    fn mistakes(&mut self, record: &Record, is_first_process: bool) -> Reaction {
        let mut any_new = false;
        for finding in self.collector.mistakes(record) {
            any_new |= self.text.finding(&finding, !is_first_process).unwrap_or(false);
        }
        if !(any_new && self.collector.settings.stop) {
            return Reaction::Continue;
        }
        let pid = record.process.pid;
        let _ = self.text.line(&format!(
            "process {pid} is stopped; attach with `gdb -p {pid}`, or go on with `kill -CONT {pid}`"
        ));
        Reaction::Stay
    }

    fn leak_scan(&mut self, record: &Record) {
        if self.collector.selection.includes(&record.process) {
            let report = self.collector.report(std::slice::from_ref(record));
            let _ = self.text.leaks_so_far(&report, &record.process);
        }
    }
}
