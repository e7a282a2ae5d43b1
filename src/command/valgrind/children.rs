//! The processes that Valgrind would have followed: forks always, new programs on request.

use super::flags::Flags;
use opnew_reader::{Process, Record};
use std::collections::HashMap;
use wildmatch::WildMatch;

/// One process, with a record for each program that it ran.
#[derive(Default)]
pub struct Traced {
    pub records: Vec<Record>,
    /// How many of the records, from the first, were followed.
    pub followed: usize,
}

/// The followed processes, starting with the program's own even if it left no record.
pub fn traced(records: Vec<Record>, flags: &Flags) -> Vec<Traced> {
    let mut places = HashMap::new();
    let mut processes: Vec<Traced> = Vec::new();
    for record in records {
        let process = &record.process;
        let before = places
            .get(&process.pid)
            .or(places.get(&process.parent_pid))
            .map(|&place: &usize| &processes[place]);
        let is_followed = processes.is_empty()
            || before.is_none_or(|before| before.followed == before.records.len())
                && is_wanted(process, flags);
        let place = *places.entry(process.pid).or_insert(processes.len());
        processes.resize_with(processes.len().max(place + 1), Traced::default);
        processes[place].followed += usize::from(is_followed);
        processes[place].records.push(record);
    }
    processes.retain(|process| {
        let mut followed = process.records[..process.followed].iter();
        followed.any(|record| !(flags.silent_after_fork && record.process.forked))
    });
    processes.resize_with(processes.len().max(1), Traced::default);
    processes
}

pub fn is_wanted(process: &Process, flags: &Flags) -> bool {
    let matches = |patterns: &[String], text: &std::ffi::OsStr| {
        patterns.iter().any(|pattern| WildMatch::new(pattern).matches(&text.to_string_lossy()))
    };
    let (name, arguments) = process.arguments.split_at(process.arguments.len().min(1));
    let skipped = matches(&flags.skip_programs, process.executable.as_os_str())
        || name.iter().any(|name| matches(&flags.skip_programs, name))
        || arguments.iter().any(|argument| matches(&flags.skip_arguments, argument));
    process.forked || flags.settings.children && !skipped
}
