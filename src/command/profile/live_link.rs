//! The name under which a run can be read while it lasts.

use std::fs;
use std::path::{Path, PathBuf};

/// A symbolic link to the records of a run, which `opnew report` reads like a profile.
///
/// It is the output file's own name, or that with `.live` added while an earlier profile is there.
/// If this command is killed, the link and the records stay, and so nothing is lost.
pub struct LiveLink {
    path: PathBuf,
    records: PathBuf,
}

impl LiveLink {
    /// `None` on a file system without links, or if both names are taken.
    pub fn create(output: &Path, records: &Path) -> Option<Self> {
        [output.to_owned(), output.with_added_extension("live")].into_iter().find_map(|path| {
            if fs::read_link(&path)
                .is_ok_and(|target| target.parent() == records.parent() && !target.exists())
            {
                // A killed run left it, and its records are gone since.
                fs::remove_file(&path).ok()?;
            }
            std::os::unix::fs::symlink(records, &path).ok()?;
            Some(Self { path, records: records.to_owned() })
        })
    }
}

impl Drop for LiveLink {
    fn drop(&mut self) {
        if fs::read_link(&self.path).is_ok_and(|target| target == self.records) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
