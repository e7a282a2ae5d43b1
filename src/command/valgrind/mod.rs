//! `opnew-valgrind`: the checker behind Memcheck's command line, for CTest, Meson and scripts.

mod children;
mod flags;
mod live;
mod log_target;

use crate::check::run::{CheckedRun, note_blindness};
use crate::check::{arguments, exit_code};
use crate::launch::Program;
use anyhow::{Result, ensure};
use children::{Traced, traced};
use flags::Flags;
use live::Live;
use opnew_findings::valgrind::Log;
use opnew_findings::{Collector, Explainer, Selection, Suppressions};
use opnew_reader::Process;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};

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
    let explainer = Explainer::new(arguments::rerun(&flags.settings, program_words));
    let mut live = Live::new(collector, &flags, &explainer);
    let (status, records) =
        CheckedRun::prepare(&program, &flags.settings)?.watch(false, &mut live)?;
    let mut collector = live.finish()?;
    collector.show_reachable = flags.log.show_leak_kinds.reachable;

    let unseen = Process {
        pid: std::process::id(),
        arguments: program_words.to_vec(),
        ..Process::default()
    };
    let (mut errors, mut is_blind) = (0, false);
    for (number, Traced { records, followed }) in traced(records, &flags).into_iter().enumerate() {
        let process = records[..followed].last().map_or(&unseen, |record| &record.process);
        let mut report = collector.report_on_first(followed, &records);
        if number == 0 {
            note_blindness(&program, &records, &mut report);
            report.gaps.extend(flags.notices.iter().cloned());
            is_blind = report.blind;
        }
        // A fork that only went on to start another program has nothing to say.
        let is_uneventful = report.findings.is_empty() && report.crashes.is_empty();
        if is_uneventful && process.forked && !process.exited {
            continue;
        }
        let log = Log::new(process, &report, &explainer, &flags.log);
        errors += log.error_count();
        flags.text_to.write(process.pid, |out| {
            if flags.xml { log.write_notices(out) } else { log.write_text(out) }
        })?;
        // One file holds one document, so there a child's is written only if it must be.
        xml_to
            .filter(|to| number == 0 || !is_uneventful || to.is_per_process())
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
