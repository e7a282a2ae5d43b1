//! The flags of `opnew check`.

use crate::launch::ProgramArguments;
use clap::{Args, ValueEnum, value_parser};
use opnew_findings::{Layout, Rerun, Selection};
use opnew_format::check::{FailNew, Guard, Settings, Site};
use std::ffi::OsString;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// The most frames that the recorder keeps of a stack.
pub const MAX_DEPTH: u16 = 256;

#[derive(Args)]
pub struct Arguments {
    /// Put a guard page after (or before) each block, to catch reads and the guilty instruction
    #[arg(long, value_name = "SIDE", num_args = 0..=1, require_equals = true, default_missing_value = "after")]
    guard: Option<Side>,
    /// Guard only the blocks of one allocating stack, to the byte; a finding's help names it
    #[arg(long, value_name = "SITE", requires = "guard")]
    guard_site: Option<Site>,
    /// Guard every released block, even where a busy site would be sampled
    #[arg(long, requires = "guard")]
    guard_all: bool,
    /// Hold back this much released memory, to notice later use [default: 4M]
    #[arg(long, value_name = "SIZE", value_parser = opnew_options::parse_size)]
    quarantine: Option<u64>,
    /// Keep this many frames of each stack
    #[arg(long, value_name = "N", default_value_t = Settings::DEFAULT.depth as u16)]
    #[arg(value_parser = value_parser!(u16).range(1..=i64::from(MAX_DEPTH)))]
    depth: u16,
    /// Do not look for leaks
    #[arg(long)]
    no_leaks: bool,
    /// The signal that makes a running program report its leaks; 0 for none
    #[arg(long, value_name = "NUMBER", default_value_t = Settings::DEFAULT.leak_signal, value_parser = leak_signal)]
    leak_signal: i32,
    /// Stop the program at a finding, so that gdb can attach
    #[arg(long, conflicts_with = "fail_new")]
    stop: bool,

    /// Report only on programs whose name or path matches; `*` and `?` are wildcards
    #[arg(long, value_name = "PATTERN", help_heading = "Processes")]
    only: Vec<String>,
    /// Do not report on programs whose name or path matches
    #[arg(long, value_name = "PATTERN", help_heading = "Processes")]
    skip: Vec<String>,
    /// Wait for processes that outlive the program, such as a daemon
    #[arg(long, help_heading = "Processes")]
    pub wait: bool,

    /// Write the findings as JSON
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    pub json: Option<PathBuf>,
    /// Write the findings as SARIF 2.1.0
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    pub sarif: Option<PathBuf>,
    /// Leave out the findings that a Valgrind or LeakSanitizer suppression file matches
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    pub suppressions: Vec<PathBuf>,
    /// Add suppressions for this run's findings to a file
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    pub write_suppressions: Option<PathBuf>,
    /// The exit status after a finding; 0 keeps the program's
    #[arg(long, value_name = "N", default_value_t = 23, help_heading = "Report")]
    pub error_exitcode: u8,
    /// Print at most this many findings
    #[arg(long, value_name = "N", default_value_t = 100, help_heading = "Report")]
    max_findings: usize,
    /// Print every frame, with its full name
    #[arg(long, help_heading = "Report")]
    all_frames: bool,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto", help_heading = "Report")]
    color: clap::ColorChoice,

    /// Make the Nth new fail; `each` reruns the program once for each allocating stack
    #[arg(long, value_name = "N|each", value_parser = failure, help_heading = "Out-of-memory testing")]
    pub fail_new: Option<Failure>,
    /// Try only the stacks in which a function, file or library name contains this
    #[arg(
        long,
        value_name = "TEXT",
        requires = "fail_new",
        help_heading = "Out-of-memory testing"
    )]
    pub fail_in: Vec<String>,
    /// How many reruns go at once [default: one for each core]
    #[arg(
        long,
        short,
        value_name = "N",
        requires = "fail_new",
        help_heading = "Out-of-memory testing"
    )]
    pub jobs: Option<NonZeroUsize>,
    /// Count a rerun as hung after this long [default: 5 s plus ten times the first run]
    #[arg(long, value_name = "SECONDS", requires = "fail_new", value_parser = seconds)]
    #[arg(help_heading = "Out-of-memory testing")]
    pub time_limit: Option<Duration>,

    #[command(flatten, next_help_heading = None)]
    pub program: ProgramArguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    After,
    Before,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    One(FailNew),
    Each,
}

fn failure(text: &str) -> Result<Failure, &'static str> {
    let one = match text.strip_prefix("at:") {
        _ if text == "each" => return Ok(Failure::Each),
        Some(site) => site.parse().ok().map(FailNew::At),
        None => text.parse().ok().filter(|&ordinal| ordinal > 0).map(FailNew::Nth),
    };
    one.map(Failure::One)
        .ok_or("expected a number from 1, `each`, or `at:SITE` as a report prints it")
}

/// The flag that makes the same call fail.
pub fn fail_new_flag(fail_new: FailNew) -> Option<String> {
    match fail_new {
        FailNew::Never | FailNew::List => None,
        FailNew::Nth(ordinal) => Some(format!("--fail-new {ordinal}")),
        FailNew::At(site) => Some(format!("--fail-new at:{site}")),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds")
}

fn leak_signal(text: &str) -> Result<i32, &'static str> {
    let usable = |signal: &i32| {
        [0, libc::SIGUSR1, libc::SIGUSR2].contains(signal)
            || (libc::SIGRTMIN()..=libc::SIGRTMAX()).contains(signal)
    };
    text.parse()
        .ok()
        .filter(usable)
        .ok_or("expected 0, 10 (USR1), 12 (USR2), or a real-time signal from 34 to 64")
}

impl Arguments {
    pub fn settings(&self) -> Settings {
        Settings {
            guard: match self.guard {
                None => Guard::Off,
                Some(Side::After) => Guard::After,
                Some(Side::Before) => Guard::Before,
            },
            guard_site: self.guard_site,
            guard_all: self.guard_all,
            quarantine: self
                .quarantine
                .map_or(Settings::DEFAULT.quarantine, |bytes| bytes as usize),
            depth: self.depth.into(),
            leaks: !self.no_leaks,
            leak_signal: self.leak_signal,
            stop: self.stop,
            fail_new: match self.fail_new {
                None => FailNew::Never,
                Some(Failure::One(fail_new)) => fail_new,
                Some(Failure::Each) => FailNew::List,
            },
            ..Settings::DEFAULT
        }
    }

    pub fn selection(&self) -> Selection {
        Selection { only: self.only.clone(), skip: self.skip.clone() }
    }

    pub fn layout(&self) -> Layout {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let colour = match self.color {
            clap::ColorChoice::Auto => {
                let is_dumb = std::env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
                std::io::stderr().is_terminal() && !is_dumb && !is_set("NO_COLOR")
            }
            choice => choice == clap::ColorChoice::Always,
        };
        Layout { colour, all_frames: self.all_frames, limit: self.max_findings }
    }

    pub fn rerun(&self) -> Rerun {
        let mut rerun = rerun(&self.settings(), &self.program.words);
        let only = self.only.iter().map(|pattern| ("only", pattern.into()));
        let skip = self.skip.iter().map(|pattern| ("skip", pattern.into()));
        let files = self.suppressions.iter().map(|path| ("suppressions", path.into()));
        rerun.options.extend(
            only.chain(skip)
                .chain(files)
                .map(|(flag, value)| format!(" --{flag} {}", quoted(&value))),
        );
        rerun.options.extend(self.wait.then_some(" --wait"));
        rerun
    }
}

/// How to check `words` again so that sites keep their names.
pub fn rerun(settings: &Settings, words: &[OsString]) -> Rerun {
    let mut options = String::new();
    if settings.depth != Settings::DEFAULT.depth {
        options += &format!(" --depth {}", settings.depth);
    }
    if settings.quarantine != Settings::DEFAULT.quarantine {
        options += &format!(" --quarantine {}", settings.quarantine);
    }
    Rerun {
        options,
        program: words.iter().map(quoted).collect::<Vec<_>>().join(" "),
        guard: settings.guard,
        guards_every_site: settings.guard != Guard::Off && settings.guard_site.is_none(),
    }
}

/// A word as a shell takes it, on one line.
fn quoted(word: &OsString) -> String {
    match word.to_str().filter(|text| !text.contains(char::is_control)).map(shlex::try_quote) {
        Some(Ok(quoted)) => quoted.into_owned(),
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}
