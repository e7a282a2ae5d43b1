//! `opnew profile`, `opnew report` and `opnew trace`.

pub mod record;
pub mod report;
pub mod trace;

mod live_link;
mod progress;

use crate::launch::{Program, exit_like};
use anyhow::Result;
use opnew_reader::RecordDirectory;
use std::fmt;
use std::io::Write;
use std::process::{Command, ExitCode, ExitStatus};

/// The program under the profiler's library, recording into `directory`.
fn recorded(program: &Program, directory: &RecordDirectory) -> Result<Command> {
    let mut command = program.under_tool("libopnew-profile.so", "record")?;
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
