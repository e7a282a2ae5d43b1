//! The `opnew` command.

mod check;
mod destination;
mod files;
mod install;
mod launch;
mod libraries;
mod profile;
mod run;
mod valgrind;

use clap::{CommandFactory, Parser};
use std::process::ExitCode;

/// The runtime behind C++'s new, delete and throw
#[derive(Parser)]
#[command(name = "opnew", version, max_term_width = 100)]
enum Command {
    /// Run a program with faster allocation and exceptions
    Run(run::Arguments),
    /// Find leaks, overruns, uses after free and wrong deletes in a program
    Check(Box<check::Arguments>),
    /// Record how a program uses the heap
    Profile(profile::record::Arguments),
    /// Explain a recorded profile
    Report(profile::report::Arguments),
    /// Print each new, delete, throw and catch of a program as it happens
    Trace(profile::trace::Arguments),
    /// Install the command, libraries, headers, and files for CMake and pkg-config
    Install(install::Arguments),
}

fn main() -> ExitCode {
    let outcome = if valgrind::is_invoked() { valgrind::run() } else { run_subcommand() };
    outcome.unwrap_or_else(|error| {
        eprintln!("opnew: {error:#}");
        ExitCode::from(error.downcast_ref().map_or(2, launch::CannotStart::exit_code))
    })
}

fn run_subcommand() -> anyhow::Result<ExitCode> {
    match Command::parse() {
        Command::Check(arguments) => check::run(*arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Profile(arguments) => profile::record::run(arguments),
        Command::Report(arguments) => profile::report::run(arguments),
        Command::Trace(arguments) => profile::trace::run(arguments),
        Command::Install(arguments) => install::run(arguments, Command::command()),
    }
}
