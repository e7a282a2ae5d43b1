//! From the record files of a run to one profile.
//!
//! A run's directory holds the records of its processes, and a profile of all that have been folded
//! away already. Together they are always the whole run, so anyone can take a snapshot of it, even
//! after the command itself was killed.

mod import;
mod stacks;
mod type_names;

pub use import::PRIVATE_RUNTIME;
pub(crate) use type_names::{allocated_type, is_scalar};

use crate::stored::{Profile, ReadError, Run};
use import::{Importer, LastSeen};
use opnew_format::profile::anonymous_resident_bytes;
use opnew_reader::{Record, RecordDirectory, is_in_use, record_paths};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const FOLDED: &str = "folded.opnew";
/// Folding rewrites the profile, so it waits until that frees something.
const FOLD_AT_LEAST: usize = 64;

/// Gathers the profile of a run that this process supervises.
pub struct Collector {
    directory: RecordDirectory,
    importer: Importer,
    /// The process of each record that has been seen in use.
    running: FxHashMap<PathBuf, (u32, LastSeen)>,
}

impl Collector {
    /// Starts the run's clock. `sample_interval` is 0 if every allocation is counted.
    pub fn start(command: Vec<String>, sample_interval: u64) -> io::Result<Self> {
        let run = Run { command, sample_interval, started_ns: now_ns(), ..Run::default() };
        let importer = Importer::new(Profile { run, ..Profile::default() });
        let mut collector =
            Self { directory: RecordDirectory::create()?, importer, running: FxHashMap::default() };
        collector.save_folded()?;
        Ok(collector)
    }

    pub fn directory(&self) -> &RecordDirectory {
        &self.directory
    }

    /// To be called now and then while the run lasts.
    pub fn look_in(&mut self) -> io::Result<()> {
        let (running, finished): (Vec<_>, _) =
            self.directory.paths()?.into_iter().partition(|path| is_in_use(path).unwrap_or(true));
        running.into_iter().for_each(|path| _ = self.note_running(path));
        self.fold(finished)
    }

    /// A process that is killed while it makes no calls cannot say how long it lived, or in how much memory.
    fn note_running(&mut self, path: PathBuf) -> Option<()> {
        let (pid, last_seen) = match self.running.entry(path) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let pid = Record::read_if_ready(new.key()).ok()??.process.pid;
                new.insert((pid, LastSeen::default()))
            }
        };
        last_seen.at_ns = now_ns();
        let resident = anonymous_resident_bytes(&fs::read(format!("/proc/{pid}/statm")).ok()?)?;
        last_seen.resident_bytes = last_seen.resident_bytes.max(resident);
        Some(())
    }

    /// Replaces the records of finished processes by their sum, so that a server that forks for
    /// each request fills no disk.
    fn fold(&mut self, finished: Vec<PathBuf>) -> io::Result<()> {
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
                self.importer.add(&record, self.running.remove(&path).unwrap_or_default().1);
                fs::remove_file(path)?;
            }
        }
        self.save_folded()
    }

    /// The profile of the whole run, and the records, which go when they are dropped.
    pub fn finish(self) -> io::Result<(Profile, RecordDirectory)> {
        let last_seen = |path: &Path| self.running.get(path).copied().unwrap_or_default().1;
        let profile = add_records(self.importer, self.directory.path(), Some(now_ns()), last_seen)?;
        Ok((profile, self.directory))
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
    Ok(add_records(Importer::new(Profile::read(folded)?), directory, None, |_| {
        LastSeen::default()
    })?)
}

fn add_records(
    mut importer: Importer,
    directory: &Path,
    ended_ns: Option<u64>,
    last_seen: impl Fn(&Path) -> LastSeen,
) -> io::Result<Profile> {
    let mut running = 0;
    for path in record_paths(directory)? {
        if let Some(record) = Record::read_if_ready(&path)? {
            let is_running = !record.process.exited && is_in_use(&path)?;
            running += u64::from(is_running);
            let seen = last_seen(&path);
            importer.add(
                &record,
                LastSeen { at_ns: if is_running { now_ns() } else { seen.at_ns }, ..seen },
            );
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
