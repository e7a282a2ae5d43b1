//! Writes files that other processes may be loading or writing at the same moment.

use anyhow::{Result, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;
use tempfile::NamedTempFile;

pub const READABLE: u32 = 0o644;
pub const EXECUTABLE: u32 = 0o755;

/// Makes `folder` and its missing parents. Whatever the umask, all can read them and only we write.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() || folder.as_os_str().is_empty() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), create_folder)?;
    match DirBuilder::new().mode(EXECUTABLE).create(folder) {
        Ok(()) => fs::set_permissions(folder, Permissions::from_mode(EXECUTABLE)),
        Err(_) if folder.is_dir() => Ok(()),
        Err(_) if folder.exists() => Err(io::ErrorKind::NotADirectory.into()),
        Err(cause) => Err(cause),
    }
}

/// Puts a whole file in place at once. A process that has the old one mapped keeps that.
pub fn replace(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(contents)?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    draft.persist(path)?;
    Ok(())
}

pub fn require_executable_mount(folder: &Path) -> Result<()> {
    let is_noexec = statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC);
    ensure!(!is_noexec, "its file system is mounted noexec");
    Ok(())
}

/// `path` as one word of a shell command.
pub fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
