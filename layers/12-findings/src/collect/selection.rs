//! Which processes of a tree are reported on.

use std::path::Path;

use opnew_reader::{Process, Record};
use opnew_symbols::is_system_path;
use wildmatch::WildMatch;

/// System programs that are never the subject of a run, even when they are the one that is named.
const LAUNCHERS: &[&str] =
    &["sh", "dash", "bash", "zsh", "busybox", "make", "gmake", "ninja", "ctest"];

/// Patterns with `*` and `?`, for a program's file name or whole path.
#[derive(Clone, Default)]
pub struct Selection {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

impl Selection {
    pub fn includes(&self, process: &Process) -> bool {
        (self.only.is_empty() || matches(&self.only, process)) && !matches(&self.skip, process)
    }

    /// The system program whose leaks count, if the run is about one: `opnew check -- cppcheck`.
    pub(super) fn subject<'a>(&self, records: &'a [Record]) -> Option<&'a Path> {
        let first = &records.first()?.process;
        let last_image = &records.iter().rfind(|record| record.process.pid == first.pid)?.process;
        let launches = LAUNCHERS.contains(&&*program_name(last_image))
            || records.iter().any(|record| !is_system(&record.process.executable));
        (!launches).then_some(&last_image.executable)
    }

    /// Whether this is a system program that merely takes part in the run.
    pub(super) fn is_bystander(&self, process: &Process, subject: Option<&Path>) -> bool {
        is_system(&process.executable)
            && Some(&*process.executable) != subject
            && self.only.is_empty()
    }
}

pub(super) fn is_system(path: &Path) -> bool {
    is_system_path(&path.to_string_lossy())
}

pub(crate) fn program_name(process: &Process) -> String {
    file_name(&process.executable)
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn matches(patterns: &[String], process: &Process) -> bool {
    let as_typed = process.arguments.first().map(Path::new);
    let paths = [Some(&*process.executable), as_typed].into_iter().flatten();
    let mut names = paths.flat_map(|path| [path.as_os_str(), path.file_name().unwrap_or_default()]);
    names.any(|name| {
        patterns.iter().any(|pattern| WildMatch::new(pattern).matches(&name.to_string_lossy()))
    })
}
