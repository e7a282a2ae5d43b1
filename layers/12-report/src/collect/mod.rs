//! From the record files of a run to one profile.
//!
//! A run's directory holds the records of its processes, and a profile of all that have been folded
//! away already. Together they are always the whole run, so anyone can take a snapshot of it, even
//! after the command itself was killed.

mod import;
mod stacks;
mod type_names;

pub(crate) use type_names::allocated_type;

use crate::stored::{Profile, ReadError, Run};
use import::Importer;
use opnew_reader::{Record, RecordDirectory, is_in_use, record_paths};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const FOLDED: &str = "folded.opnew";
/// Folding rewrites the profile, so it waits until that frees something.
const FOLD_AT_LEAST: usize = 64;

/// Gathers the profile of a run that this process supervises.
pub struct Collector {
    directory: RecordDirectory,
    importer: Importer,
}

impl Collector {
    /// Starts the run's clock. `sample_interval` is 0 if every allocation is counted.
    pub fn start(command: Vec<String>, sample_interval: u64) -> io::Result<Self> {
        let run = Run { command, sample_interval, started_ns: now_ns(), ..Run::default() };
        let importer = Importer::new(Profile { run, ..Profile::default() });
        let mut collector = Self { directory: RecordDirectory::create()?, importer };
        collector.save_folded()?;
        Ok(collector)
    }

    pub fn directory(&self) -> &RecordDirectory {
        &self.directory
    }

    /// Replaces the records of finished processes by their sum, so that a server that forks for
    /// each request fills no disk.
    pub fn fold_finished(&mut self) -> io::Result<()> {
        let mut finished = self.directory.paths()?;
        finished.retain(|path| is_in_use(path).is_ok_and(|in_use| !in_use));
        if finished.len() < FOLD_AT_LEAST {
            return Ok(());
        }
        let lock = File::open(self.directory.path())?;
        lock.lock()?;
        for path in finished {
            // A process that had only just created its file had not locked it yet.
            if let Some(record) = Record::read_if_ready(&path)?
                && !is_in_use(&path)?
            {
                self.importer.add(&record, None);
                fs::remove_file(path)?;
            }
        }
        self.save_folded()
    }

    /// The profile of the whole run.
    pub fn finish(self) -> io::Result<Profile> {
        add_records(self.importer, self.directory.path(), Some(now_ns()))
    }

    fn save_folded(&mut self) -> io::Result<()> {
        let path = self.directory.path().join(FOLDED);
        let draft = path.with_extension("draft");
        let file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        let mut output = BufWriter::new(file);
        self.importer.builder.settled().write(&mut output)?;
        output.flush()?;
        fs::rename(draft, path)
    }
}

/// The profile so far of the run that owns `directory`.
pub fn snapshot(directory: &Path) -> Result<Profile, ReadError> {
    let lock = File::open(directory)?;
    lock.lock_shared()?;
    let folded = File::open(directory.join(FOLDED)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => ReadError::Foreign,
        _ => error.into(),
    })?;
    Ok(add_records(Importer::new(Profile::read(folded)?), directory, None)?)
}

fn add_records(
    mut importer: Importer,
    directory: &Path,
    ended_ns: Option<u64>,
) -> io::Result<Profile> {
    let mut running = 0;
    for path in record_paths(directory)? {
        if let Some(record) = Record::read_if_ready(&path)? {
            let is_running = !record.process.exited && is_in_use(&path)?;
            running += u64::from(is_running);
            importer.add(&record, is_running.then(now_ns));
        }
    }
    if running > 0 {
        let processes = crate::units::counted(running, "process");
        importer.builder.note(format!("This is a snapshot, taken with {processes} still running."));
    }
    Ok(importer.finish(ended_ns))
}

fn now_ns() -> u64 {
    opnew_sys::clock::now().as_nanos() as u64
}
