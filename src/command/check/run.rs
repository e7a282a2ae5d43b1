//! One run of the program under the checker.

use super::watch::{Observer, Watcher};
use crate::launch::{NO_RECORD_FOLDER, Program, Supervision};
use anyhow::{Context, Result};
use opnew_findings::Report;
use opnew_format::check::Settings;
use opnew_reader::{Record, RecordDirectory};
use std::process::{Command, ExitStatus};

pub struct CheckedRun<'a> {
    program: &'a Program,
    settings: Settings,
    pub command: Command,
    pub directory: RecordDirectory,
}

impl<'a> CheckedRun<'a> {
    pub fn prepare(program: &'a Program, settings: &Settings) -> Result<Self> {
        let mut command = program.under_tool("libopnew-check.so", "check")?;
        let directory = RecordDirectory::create_transient().context(NO_RECORD_FOLDER)?;
        command.envs([directory.variable()]).env(Settings::VARIABLE, settings.to_string());
        Ok(Self { program, settings: *settings, command, directory })
    }

    /// Runs the program to its end.
    pub fn watch(
        self,
        waits_for_all: bool,
        observer: &mut impl Observer,
    ) -> Result<(ExitStatus, Vec<Record>)> {
        let Self { program, settings, command, directory } = self;
        let mut watcher = Watcher::new(&directory, &settings)?;
        let supervision =
            Supervision { own_signal: settings.leak_signal, ..Supervision::waiting(waits_for_all) };
        let interval = watcher.interval();
        let status =
            program.supervise_while(command, supervision, interval, || watcher.look(observer))?;
        watcher.resume_stopped();
        Ok((status, directory.read_all().context("cannot read the checker's records")?))
    }
}

/// Says why the program itself went unchecked, if it did.
pub fn note_blindness(program: &Program, records: &[Record], report: &mut Report) {
    let cause = match program.obstacle() {
        Some(obstacle) => format!("{program} was not checked: {obstacle}"),
        None if records.is_empty() => {
            format!("{program} was not checked: it ended before the checker was loaded")
        }
        None if report.totals.processes == 0 => {
            "--only and --skip left no process to report on".into()
        }
        None => return,
    };
    report.gaps.insert(0, cause);
}
