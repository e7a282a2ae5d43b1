//! `opnew profile`, `opnew report` and `opnew trace`.

pub mod record;
pub mod report;
pub mod trace;

mod destination;
mod live_link;
mod progress;

use crate::launch::{Obstacle, Program, exit_like};
use anyhow::{Result, bail};
use opnew_reader::RecordDirectory;
use std::fmt;
use std::io::Write;
use std::process::{Command, ExitCode, ExitStatus};

const NO_DIRECTORY: &str =
    "cannot make a folder for the records; set TMPDIR to one that you can write";

/// The program under the profiler's library, recording into `directory`.
fn recorded(program: &Program, directory: &RecordDirectory) -> Result<Command> {
    // Behind any other obstacle the program runs, and its children may still be recorded.
    if let Some(obstacle @ Obstacle::Sanitizer) = program.obstacle() {
        bail!("cannot record {program}: {obstacle}");
    }
    let mut command = program.preloaded("libopnew-profile.so")?;
    command.envs([directory.variable()]).env_remove(opnew_format::trace::LISTENER_VARIABLE);
    Ok(command)
}

/// A run in which nothing was seen must not pass for a success.
fn nothing_recorded(program: &Program, status: ExitStatus) -> ExitCode {
    let cause = program
        .obstacle()
        .map_or("it ended before opnew was loaded".to_owned(), |obstacle| obstacle.to_string());
    say(format_args!("{program} was not recorded: {cause}"));
    if status.success() { ExitCode::from(2) } else { exit_like(status) }
}

/// Unlike `eprintln!`, this survives a closed standard error.
fn say(message: fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "opnew: {message}");
}
