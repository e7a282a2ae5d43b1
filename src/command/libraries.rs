//! The embedded runtime libraries, as files that the loader can open.

use anyhow::{Context, Result, ensure};
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

const EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

/// The path of the library `file`, which `LD_PRELOAD` can name.
pub fn path(file: &str) -> Result<PathBuf> {
    let (_, bytes) = EMBEDDED.iter().find(|(name, _)| *name == file).context("no such library")?;
    let user = rustix::process::geteuid().as_raw();
    let cache = std::env::temp_dir().join(format!("opnew-{user}"));
    let folder = cache.join(env!("OPNEW_LIBRARIES_DIGEST"));
    DirBuilder::new().recursive(true).mode(0o755).create(&folder)?;
    ensure!(fs::symlink_metadata(&cache)?.uid() == user, "{} is not yours", cache.display());
    let path = folder.join(file);
    if !path.exists() {
        let mut unpacked = tempfile::NamedTempFile::new_in(&folder)?;
        unpacked.write_all(bytes)?;
        unpacked.persist(&path)?;
    }
    Ok(path)
}
