//! Whether another user could put a library of theirs in place of ours.

use anyhow::{Result, ensure};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Requires that only this user or root can change `path`, and that it is no link.
pub fn require_private(path: &Path) -> Result<()> {
    require_guarded(path, is_closed)
}

/// Requires that nobody else can replace `path` or a folder on the way to it.
pub fn require_private_route(path: &Path) -> Result<()> {
    // In a sticky folder, such as /tmp, others can add entries but not move ours.
    let keeps_entries = |folder: &Metadata| is_closed(folder) || folder.mode() & libc::S_ISVTX != 0;
    path.ancestors().skip(1).try_for_each(|folder| require_guarded(folder, keeps_entries))
}

fn require_guarded(path: &Path, is_guarded: fn(&Metadata) -> bool) -> Result<()> {
    let entry = fs::symlink_metadata(path)?;
    ensure!(is_trusted(entry.uid()), "{} belongs to another user", path.display());
    ensure!(is_guarded(&entry), "other users can write to {}", path.display());
    Ok(())
}

/// A link never is: its mode grants everything.
fn is_closed(entry: &Metadata) -> bool {
    entry.mode() & (libc::S_IWGRP | libc::S_IWOTH) == 0
}

fn is_trusted(owner: u32) -> bool {
    // Inside a user namespace, as build sandboxes make, root's files show under another number.
    let owns_the_system = || fs::metadata("/").is_ok_and(|root| root.uid() == owner);
    owner == 0 || owner == rustix::process::geteuid().as_raw() || owns_the_system()
}
