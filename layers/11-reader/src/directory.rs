//! The private directory in which a process tree leaves its records.

use crate::{Record, record_paths};
use opnew_format::DIRECTORY_VARIABLE;
use std::fs::{self, DirEntry, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;

/// A container's `/dev/shm` is often too small for the records of a large program.
const MEMORY_NEEDED: u64 = 1 << 30;
const SECRET_LENGTH: usize = 24;
const TRANSIENT: &str = "opnew-transient-";
/// A younger directory may just be waiting for its claim.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// Holds the records of one run, and removes them when dropped.
///
/// A program that drops its privileges must still be able to create records for its children, so
/// anyone may write to the inner directory. Its name is a secret: only the owner can list the outer.
pub struct RecordDirectory {
    outer: TempDir,
    inner: PathBuf,
    /// Shows that a transient directory still has its command.
    _claim: Option<File>,
}

impl RecordDirectory {
    /// For records that are worth reading even after this command was killed.
    pub fn create() -> io::Result<Self> {
        Self::named("opnew-")
    }

    /// For records that are not. What killed commands left is removed now.
    pub fn create_transient() -> io::Result<Self> {
        let directory = Self::named(TRANSIENT)?;
        let claim = File::open(directory.path())?;
        claim.lock()?;
        directory.path().parent().map(remove_abandoned);
        Ok(Self { _claim: Some(claim), ..directory })
    }

    fn named(prefix: &str) -> io::Result<Self> {
        let create_in = |parent: &Path| tempfile::Builder::new().prefix(prefix).tempdir_in(parent);
        let temporary = std::path::absolute(std::env::temp_dir())?;
        let outer = match roomy_memory_directory().map(create_in) {
            Some(Ok(directory)) => directory,
            _ => create_in(&temporary)?,
        };
        fs::set_permissions(outer.path(), Permissions::from_mode(0o711))?;
        let inner = tempfile::Builder::new()
            .prefix("")
            .rand_bytes(SECRET_LENGTH)
            .tempdir_in(outer.path())?
            .keep();
        fs::set_permissions(&inner, Permissions::from_mode(0o1733))?;
        Ok(Self { outer, inner, _claim: None })
    }

    /// Leaves the records where they are.
    pub fn keep(self) -> PathBuf {
        self.outer.keep()
    }

    /// The environment variable that leads a process here.
    pub fn variable(&self) -> (&'static str, &Path) {
        (DIRECTORY_VARIABLE, &self.inner)
    }

    /// A path that is safe to show to other users, and that [`record_paths`] accepts.
    pub fn path(&self) -> &Path {
        self.outer.path()
    }

    /// The record files that exist now.
    pub fn paths(&self) -> io::Result<Vec<PathBuf>> {
        record_paths(self.path())
    }

    /// Every record that its process has set up, oldest first.
    pub fn read_all(&self) -> io::Result<Vec<Record>> {
        self.paths()?.iter().filter_map(|path| Record::read_if_ready(path).transpose()).collect()
    }
}

fn remove_abandoned(parent: &Path) {
    let is_abandoned = |entry: &DirEntry| {
        let facts = entry.metadata().ok()?;
        let is_old = facts.modified().ok()?.elapsed().ok()? > ABANDONED_AFTER;
        (is_old && facts.is_dir() && facts.uid() == rustix::process::geteuid().as_raw())
            .then_some(())?;
        File::open(entry.path()).ok()?.try_lock().ok()
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(TRANSIENT)
            && is_abandoned(&entry).is_some()
        {
            // Another command may be at it too.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Records in memory are never written back, and so never fault a second time.
fn roomy_memory_directory() -> Option<&'static Path> {
    let path = Path::new("/dev/shm");
    let space = rustix::fs::statvfs(path).ok()?;
    (space.f_bavail.saturating_mul(space.f_frsize) >= MEMORY_NEEDED).then_some(path)
}
