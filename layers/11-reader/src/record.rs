//! A copy of one process's record.

use opnew_format::{
    Header, Kind, LOG_OFFSET, Location, ModuleEntry, ModuleNumber, RECORD_EXTENSION, RECORD_MAGIC,
    ROOT_OFFSET, ROOT_SIZE, StackEntry, StackId,
};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use zerocopy::FromBytes;

/// Who wrote a record. A process that calls `exec` writes a second one under the same `pid`.
#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub arguments: Vec<OsString>,
    pub executable: PathBuf,
    /// It is a fork that has not called `exec`.
    pub forked: bool,
    /// It reached the tool's exit handler.
    pub exited: bool,
    /// `CLOCK_MONOTONIC` when it opened the record.
    pub started_ns: u64,
    /// Entries were dropped for lack of space.
    pub incomplete: bool,
    /// Forked children that could not create a record.
    pub unrecorded_children: u32,
}

/// An executable or library that a stack or location in the record refers to.
#[derive(Clone, Debug)]
pub struct Module {
    pub number: ModuleNumber,
    pub path: PathBuf,
    pub build_id: Vec<u8>,
    pub bias: u64,
    pub range: Range<u64>,
    /// It is opnew's own library.
    pub is_runtime: bool,
}

/// What a process had recorded at the time of reading.
pub struct Record {
    pub process: Process,
    /// Sorted by number.
    pub modules: Vec<Module>,
    /// Sorted by id.
    stacks: Vec<StackEntry>,
    bytes: Vec<u8>,
}

impl Record {
    /// Reads a record, also while its process runs.
    pub fn read(path: &Path) -> io::Result<Self> {
        Self::read_if_ready(path)?.ok_or_else(|| {
            io::Error::new(
                io::ErrorKind::InvalidData,
                format!("{} is not a record of this opnew", path.display()),
            )
        })
    }

    /// Like [`Record::read`], but `None` if the process has not finished setting the file up.
    pub fn read_if_ready(path: &Path) -> io::Result<Option<Self>> {
        let mut file = File::open(path)?;
        let mut bytes = Vec::new();
        file.by_ref().take(LOG_OFFSET as u64).read_to_end(&mut bytes)?;
        let Ok((header, _)) = Header::read_from_prefix(&bytes) else { return Ok(None) };
        if header.magic.into_inner() != RECORD_MAGIC || bytes.len() < LOG_OFFSET {
            return Ok(None);
        }
        let flags = header.flags.into_inner();
        let process = Process {
            pid: header.pid.into_inner(),
            parent_pid: header.parent_pid.into_inner(),
            started_ns: header.started_ns.into_inner(),
            unrecorded_children: header.unrecorded_children.into_inner(),
            forked: flags & Header::FORKED != 0,
            exited: flags & Header::EXITED != 0,
            incomplete: flags & Header::INCOMPLETE != 0,
            ..Process::default()
        };
        let mut record = Self { process, modules: Vec::new(), stacks: Vec::new(), bytes };
        record.read_log(&file, header.used.into_inner())?;
        Ok(Some(record))
    }

    /// Adds the entries that the process has written since. Those read before stay as they were.
    pub fn catch_up(&mut self, path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        let used = Header::read_from_io(&file)?.used.into_inner();
        self.read_log(&file, used)
    }

    fn read_log(&mut self, mut file: &File, used: u64) -> io::Result<()> {
        let known = self.bytes.len();
        let wanted = used.saturating_sub(known as u64);
        self.bytes.try_reserve_exact(wanted as usize)?;
        io::Seek::seek(&mut file, io::SeekFrom::Start(known as u64))?;
        file.take(wanted).read_to_end(&mut self.bytes)?;
        for (kind, body) in opnew_format::entries(&self.bytes[known..]) {
            match kind {
                Kind::ARGUMENTS => self.process.arguments = split_arguments(body),
                Kind::EXECUTABLE => self.process.executable = OsStr::from_bytes(body).into(),
                Kind::MODULE => self.modules.extend(parse_module(body)),
                Kind::STACK => self.stacks.extend(StackEntry::read_from_bytes(body)),
                _ => {}
            }
        }
        self.modules.sort_by_key(|module| module.number.0);
        self.stacks.retain(|entry| entry.caller < entry.id);
        self.stacks.sort_by_key(|entry| entry.id);
        Ok(())
    }

    /// The tool's fixed area.
    pub fn root<T: FromBytes>(&self) -> T {
        const { assert!(size_of::<T>() <= ROOT_SIZE) };
        T::read_from_prefix(&self.bytes[ROOT_OFFSET..])
            .map_or_else(|_| T::new_zeroed(), |(root, _)| root)
    }

    /// The entries of one kind in the order of writing, each with the bytes that follow it.
    pub fn entries<T: FromBytes>(&self, wanted: Kind) -> impl Iterator<Item = (T, &[u8])> {
        opnew_format::entries(&self.bytes[LOG_OFFSET..])
            .filter(move |(kind, _)| *kind == wanted)
            .filter_map(|(_, body)| T::read_from_prefix(body).ok())
    }

    /// The tree of published stacks, callers before the frames that they call.
    pub fn stack_entries(&self) -> &[StackEntry] {
        &self.stacks
    }

    /// The return addresses of a published stack, innermost first, without opnew's own.
    pub fn stack(&self, id: StackId) -> Vec<Location> {
        let find = |id| {
            self.stacks.binary_search_by_key(&id, |entry| entry.id).ok().map(|at| &self.stacks[at])
        };
        std::iter::successors(find(id), |entry| find(entry.caller))
            .map(|entry| entry.return_address)
            .filter(|&location| {
                !self.resolve(location).is_some_and(|(module, _)| module.is_runtime)
            })
            .collect()
    }

    /// The module that held a location, and the address as that module's file counts it.
    pub fn resolve(&self, location: Location) -> Option<(&Module, u64)> {
        let at = self
            .modules
            .binary_search_by_key(&location.module().0, |module| module.number.0)
            .ok()?;
        let module = &self.modules[at];
        Some((module, (location.address() as u64).wrapping_sub(module.bias)))
    }
}

fn split_arguments(body: &[u8]) -> Vec<OsString> {
    let arguments = body.strip_suffix(b"\0").unwrap_or(body).split(|&byte| byte == 0);
    arguments.map(|argument| OsStr::from_bytes(argument).to_owned()).collect()
}

fn parse_module(body: &[u8]) -> Option<Module> {
    let (entry, tail) = ModuleEntry::read_from_prefix(body).ok()?;
    let (build_id, path) = tail.split_at_checked(entry.build_id_length.into())?;
    Some(Module {
        number: entry.number,
        path: OsStr::from_bytes(path).into(),
        build_id: build_id.to_vec(),
        bias: entry.bias,
        range: entry.start..entry.end,
        is_runtime: entry.is_runtime != 0,
    })
}

/// The record files of the run that owns `directory`, oldest first.
pub fn record_paths(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for inner in fs::read_dir(directory)? {
        let inner = inner?;
        if inner.file_type()?.is_dir() {
            for file in fs::read_dir(inner.path())? {
                let path = file?.path();
                if path.extension().is_some_and(|extension| extension == RECORD_EXTENSION) {
                    paths.push(path);
                }
            }
        }
    }
    // Names start with the time, in a fixed number of digits.
    paths.sort();
    Ok(paths)
}

/// Whether a process, or a child that it forked, still has the record mapped.
///
/// A process locks its record before it maps it, and the mapping keeps the lock alive. A record that
/// is not ready yet may not be locked yet either, so ask after [`Record::read_if_ready`] succeeded.
pub fn is_in_use(path: &Path) -> io::Result<bool> {
    match File::open(path)?.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
