//! One run of the program under the checker.

use super::watch::{Observer, Watcher};
use crate::launch::{Obstacle, Program};
use anyhow::{Context, Result, bail};
use opnew_findings::Report;
use opnew_format::check::Settings;
use opnew_reader::{Record, RecordDirectory};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub struct CheckedRun<'a> {
    program: &'a Program,
    settings: Settings,
    pub command: Command,
    pub directory: RecordDirectory,
}

impl<'a> CheckedRun<'a> {
    pub fn prepare(program: &'a Program, settings: &Settings) -> Result<Self> {
        // Behind any other obstacle the program runs, and its children may still be checked.
        if let Some(obstacle @ Obstacle::Sanitizer) = program.obstacle() {
            bail!("cannot check {program}: {obstacle}");
        }
        let mut command = program.preloaded("libopnew-check.so")?;
        let directory = RecordDirectory::create().context(
            "cannot make a folder for the records; set TMPDIR to one that you can write",
        )?;
        command.envs([directory.variable()]).env(Settings::VARIABLE, settings.to_string());
        Ok(Self { program, settings: *settings, command, directory })
    }

    /// Runs the program to its end, and its other processes for `patience` longer.
    pub fn watch(
        self,
        patience: Duration,
        observer: &mut impl Observer,
    ) -> Result<(ExitStatus, Vec<Record>)> {
        let Self { program, settings, command, directory } = self;
        let mut watcher = Watcher::new(&directory, &settings)?;
        let (ended, end) = mpsc::channel();
        let status = std::thread::scope(|scope| {
            scope.spawn(move || ended.send(program.supervise(command, patience, |_, _| {})));
            loop {
                match end.recv_timeout(watcher.interval()) {
                    Err(RecvTimeoutError::Timeout) => watcher.look(observer),
                    outcome => return outcome?,
                }
            }
        })?;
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
