//! The command's half of `opnew trace`: answers the mailboxes of a process tree and prints events.

mod narrator;
mod sites;

pub use narrator::{EventKind, Filter};

use narrator::{Narrator, Story};
use opnew_format::trace::{Answer, MESSAGE_SIZE, Mailbox};
use opnew_reader::{Record, RecordDirectory, SharedRoot, is_in_use};
use rustix::thread::futex;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Events come in bursts, so the listener stays awake this long after one.
const AWAKE: Duration = Duration::from_micros(200);
const LONGEST_NAP: Duration = Duration::from_millis(5);
/// How often it looks for new and finished processes.
const ROLL_CALL: Duration = Duration::from_millis(1);

struct Traced {
    mailbox: SharedRoot<Mailbox>,
    record: Record,
    story: Story,
}

/// Prints the events of the processes that record into one directory.
pub struct Listener<'a> {
    directory: &'a RecordDirectory,
    output: &'a mut dyn Write,
    narrator: Narrator,
    processes: BTreeMap<PathBuf, Traced>,
    heard: Heard,
}

pub struct Heard {
    /// How many loaded the tracer.
    pub processes: u64,
    /// The first failure of the output. With nobody to read the trace, the program still runs to its end.
    pub written: io::Result<()>,
}

impl<'a> Listener<'a> {
    pub fn new(directory: &'a RecordDirectory, filter: Filter, output: &'a mut dyn Write) -> Self {
        Self {
            directory,
            output,
            narrator: Narrator::new(filter),
            processes: BTreeMap::new(),
            heard: Heard { processes: 0, written: Ok(()) },
        }
    }

    pub fn listen(mut self, is_over: impl Fn() -> bool) -> Heard {
        let (mut last_event, mut last_call) = (Instant::now(), Instant::now());
        while !is_over() {
            if last_call.elapsed() >= ROLL_CALL {
                self.call_roll();
                last_call = Instant::now();
            }
            if self.serve() {
                last_event = Instant::now();
            } else if last_event.elapsed() < AWAKE {
                std::thread::yield_now();
            } else {
                std::thread::sleep((last_event.elapsed() / 4).min(LONGEST_NAP));
            }
        }
        self.call_roll();
        self.heard
    }

    /// Whatever fails is tried again next time: a listener that gave up would leave processes waiting.
    fn call_roll(&mut self) {
        for path in self.directory.paths().unwrap_or_default() {
            if self.processes.contains_key(&path) {
                if is_in_use(&path).is_ok_and(|in_use| !in_use)
                    && std::fs::remove_file(&path).is_ok()
                {
                    self.processes.remove(&path);
                }
            } else if let Ok(Some(record)) = Record::read_if_ready(&path)
                && let Ok(mailbox) = SharedRoot::open(&path)
            {
                self.heard.processes += 1;
                self.processes.insert(path, Traced { mailbox, record, story: Story::default() });
            }
        }
    }

    /// Returns whether there was any event.
    fn serve(&mut self) -> bool {
        let mut any = false;
        for (path, traced) in
            self.processes.iter_mut().filter(|(_, traced)| traced.mailbox.is_posted())
        {
            let (answer, line) = traced.hear(path, &mut self.narrator);
            if self.heard.written.is_ok() {
                self.heard.written = self.output.write_all(line.as_bytes());
            }
            traced.mailbox.answer(answer);
            let _ = futex::wake(&traced.mailbox.state, futex::Flags::empty(), 1);
            any = true;
        }
        any
    }
}

impl Traced {
    fn hear(&mut self, path: &Path, narrator: &mut Narrator) -> (Answer, String) {
        let mut buffer = [0; MESSAGE_SIZE];
        let Some(event) = self.mailbox.read(&mut buffer) else {
            return (Answer::Shown, String::new());
        };
        if !self.story.knows(event.stack()) {
            // If this fails, the line only lacks its place.
            let _ = self.record.catch_up(path);
        }
        narrator.tell(&event, &self.record, &mut self.story)
    }
}
