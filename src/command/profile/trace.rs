//! `opnew trace`: prints what a program's `new`, `delete`, `throw` and `catch` do, as they do it.

use super::{nothing_recorded, recorded, say};
use crate::destination::{cannot_write, unless_reader_left};
use crate::launch::{NO_RECORD_FOLDER, Program, ProgramArguments, Supervision, exit_like};
use anyhow::{Context, Result};
use opnew_format::trace::{LISTENER_VARIABLE, MIN_SIZE_VARIABLE};
use opnew_reader::RecordDirectory;
use opnew_report::collect::PRIVATE_RUNTIME;
use opnew_report::trace::{EventKind, Filter, Listener};
use opnew_symbols::hides_operator_new;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Which events to show, separated by commas
    #[arg(long, value_name = "KINDS", value_delimiter = ',', default_value = "new,throw")]
    events: Vec<Events>,
    /// Only blocks and exceptions that begin in a function, file or library with TEXT in its name
    #[arg(long = "in", value_name = "TEXT")]
    within: Option<String>,
    /// Only blocks and exceptions with TEXT in the name of their type
    #[arg(long = "type", value_name = "TEXT")]
    type_name: Option<String>,
    /// Only blocks of at least SIZE
    #[arg(long, value_name = "SIZE", value_parser = opnew_options::parse_size, default_value = "0")]
    min_size: u64,
    /// Write the trace here and not to standard error; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    program: ProgramArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Events {
    /// new and delete in all their forms
    New,
    /// malloc, realloc, free and their relatives
    Malloc,
    /// throw, catch, rethrow and the destruction of an exception
    Throw,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let program = Program::find(&arguments.program.words)?;
    let directory = RecordDirectory::create_transient().context(NO_RECORD_FOLDER)?;
    let mut command = recorded(&program, &directory)?;
    command
        .env(LISTENER_VARIABLE, std::process::id().to_string())
        .env(MIN_SIZE_VARIABLE, arguments.min_size.to_string());
    let mut output: Box<dyn Write> = match &arguments.output {
        Some(path) if path == "-" => Box::new(io::stdout()),
        Some(path) => Box::new(File::create(path).with_context(|| cannot_write(path))?),
        None => Box::new(io::stderr()),
    };
    let kind = |events: &Events| match events {
        Events::New => EventKind::New,
        Events::Malloc => EventKind::Malloc,
        Events::Throw => EventKind::Throw,
    };
    let filter = Filter {
        kinds: arguments.events.iter().map(kind).collect(),
        within: arguments.within,
        type_name: arguments.type_name,
    };

    let (status, heard) = std::thread::scope(|scope| {
        let supervisor = scope.spawn(|| program.supervise(command, Supervision::waiting(false)));
        let heard =
            Listener::new(&directory, filter, &mut output).listen(|| supervisor.is_finished());
        (supervisor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), heard)
    });
    let status = status?;
    // Dying by the program's signal runs no destructor.
    drop(directory);
    if let Some(path) = &arguments.output {
        unless_reader_left(heard.written).with_context(|| cannot_write(path))?;
    }
    if hides_operator_new(&program.path) {
        say(format_args!("{program} {PRIVATE_RUNTIME}; add --events malloc to see its blocks"));
    }
    Ok(if heard.processes == 0 { nothing_recorded(&program, status) } else { exit_like(status) })
}
