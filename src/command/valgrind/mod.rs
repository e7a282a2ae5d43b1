//! `opnew-valgrind`: the checker behind Memcheck's command line, for CTest, Meson and scripts.

mod destination;
mod flags;

use crate::check::run::{CheckedRun, note_blindness};
use crate::check::watch::{Observer, Reaction};
use crate::check::{arguments, exit_code};
use crate::launch::{GRACE, Program};
use anyhow::{Result, ensure};
use flags::Flags;
use opnew_findings::valgrind::Log;
use opnew_findings::{Collector, Explainer, Selection, Suppressions};
use opnew_reader::{Process, Record};
use std::collections::HashMap;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};
use wildmatch::WildMatch;

/// Whether this command was started under a name such as `opnew-valgrind` or `valgrind`.
pub fn is_invoked() -> bool {
    let name = env::args_os().next().unwrap_or_default();
    Path::new(&name).file_name().is_some_and(|name| name.to_string_lossy().contains("valgrind"))
}

pub fn run() -> Result<ExitCode> {
    let words: Vec<_> = env::args_os().collect();
    let is_option =
        |word: &&std::ffi::OsString| word.as_encoded_bytes().starts_with(b"-") && *word != "--";
    let options: Vec<_> =
        words[1..].iter().take_while(is_option).map(|word| word.to_string_lossy()).collect();
    let (tool_words, rest) = words.split_at(1 + options.len());
    let program_words = rest.strip_prefix(&["--".into()][..]).unwrap_or(rest);
    if let Some(answer) = options.iter().find_map(|option| answer(option)) {
        std::io::stdout().write_all(answer.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let standing = standing_options();
    let flags =
        Flags::parse(standing.split_whitespace().chain(options.iter().map(|option| &**option)))?;
    ensure!(!program_words.is_empty(), "no program given; see --help");

    let program = Program::find(program_words)?;
    let collector = Collector::new(
        flags.settings,
        Selection::default(),
        Suppressions::read(&flags.suppressions)?,
    );
    let xml_to = flags.xml_to.as_ref().filter(|_| flags.xml);
    [&flags.text_to].into_iter().chain(xml_to).try_for_each(|destination| destination.prepare())?;
    let started = Instant::now();
    let mut first_error = FirstError { collector, flags: &flags };
    let (status, records) =
        CheckedRun::prepare(&program, &flags.settings)?.watch(GRACE, &mut first_error)?;
    let mut collector = first_error.collector;

    let explainer = Explainer::new(arguments::rerun(&flags.settings, program_words));
    let unseen = Process {
        pid: std::process::id(),
        arguments: program_words.to_vec(),
        ..Process::default()
    };
    let mut processes = traced(records, &flags);
    if processes.is_empty() {
        processes.push(Vec::new());
    }
    let (mut errors, mut is_blind) = (0, false);
    for (number, images) in processes.iter().enumerate() {
        let process = images.last().map_or(&unseen, |record| &record.process);
        let mut report = collector.report(images);
        if number == 0 {
            note_blindness(&program, images, &mut report);
            report.gaps.extend(flags.notices.iter().cloned());
            is_blind = report.blind;
        }
        let log = Log::new(process, &report, &explainer, &flags.log);
        errors += log.error_count();
        flags.text_to.write(process.pid, |out| {
            if flags.xml { log.write_notices(out) } else { log.write_text(out) }
        })?;
        xml_to
            .map(|to| {
                to.write(process.pid, |out| log.write_xml(out, tool_words, started.elapsed()))
            })
            .transpose()?;
    }
    Ok(exit_code(status, is_blind, errors > 0, flags.error_exitcode))
}

fn answer(option: &str) -> Option<&'static str> {
    match option {
        "-h" | "--help" => Some(include_str!("help.txt")),
        "--version" => Some(concat!("opnew-valgrind-", env!("CARGO_PKG_VERSION"), "\n")),
        _ => None,
    }
}

/// The options that Valgrind reads before its command line, and only from files that are the user's alone.
fn standing_options() -> String {
    let read = |folder: &Path| {
        let path = folder.join(".valgrindrc");
        let file = path.metadata().ok()?;
        let is_safe = file.is_file()
            && file.uid() == rustix::process::geteuid().as_raw()
            && file.mode() & libc::S_IWOTH == 0;
        fs::read_to_string(path).ok().filter(|_| is_safe)
    };
    let home = env::home_dir().filter(|home| env::current_dir().ok().as_ref() != Some(home));
    let sources =
        [home.and_then(|home| read(&home)), env::var("VALGRIND_OPTS").ok(), read(Path::new("."))];
    sources.map(Option::unwrap_or_default).join(" ")
}

/// The records of each process that Valgrind would have followed: forks always, new programs on request.
fn traced(records: Vec<Record>, flags: &Flags) -> Vec<Vec<Record>> {
    let mut follows = HashMap::new();
    let mut places = HashMap::new();
    let mut processes: Vec<Vec<Record>> = Vec::new();
    for record in records {
        let process = &record.process;
        let inherited =
            follows.get(&process.pid).or(follows.get(&process.parent_pid)).copied().unwrap_or(true);
        let is_traced = follows.is_empty() || inherited && is_wanted(process, flags);
        follows.insert(process.pid, is_traced);
        if is_traced {
            let place = *places.entry(process.pid).or_insert(processes.len());
            processes.resize_with(processes.len().max(place + 1), Vec::new);
            processes[place].push(record);
        }
    }
    processes.retain(|images| {
        !(flags.silent_after_fork && images.iter().all(|record| record.process.forked))
    });
    processes
}

fn is_wanted(process: &Process, flags: &Flags) -> bool {
    let matches = |patterns: &[String], text: &std::ffi::OsStr| {
        patterns.iter().any(|pattern| WildMatch::new(pattern).matches(&text.to_string_lossy()))
    };
    let (name, arguments) = process.arguments.split_at(process.arguments.len().min(1));
    let skipped = matches(&flags.skip_programs, process.executable.as_os_str())
        || name.iter().any(|name| matches(&flags.skip_programs, name))
        || arguments.iter().any(|argument| matches(&flags.skip_arguments, argument));
    process.forked || flags.trace_children && !skipped
}

/// Carries out `--exit-on-first-error`. The logs are written once the run is over.
struct FirstError<'a> {
    collector: Collector,
    flags: &'a Flags,
}

impl Observer for FirstError<'_> {
    fn mistakes(&mut self, record: &Record, is_first_process: bool) -> Reaction {
        let counts = self.flags.settings.stop
            && (is_first_process || is_wanted(&record.process, self.flags));
        if counts && !self.collector.mistakes(record).is_empty() {
            Reaction::Kill
        } else {
            Reaction::Continue
        }
    }

    fn leak_scan(&mut self, _: &Record) {}
}
