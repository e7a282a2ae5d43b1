//! The runtime libraries that are embedded in the command, as files that the loader can open.

mod places;
mod trust;

use crate::files;
use anyhow::{Context, Result, bail, ensure};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Each library's file name and contents.
pub const EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

/// A path to the library `file` that `LD_PRELOAD` can name and no other user can tamper with.
pub fn path(file: &str) -> Result<PathBuf> {
    let (_, contents) =
        EMBEDDED.iter().find(|(name, _)| *name == file).context("no such library")?;
    if let Some(installed) = installed(file, contents) {
        return Ok(installed);
    }
    let mut refusals = String::new();
    for cache in places::caches() {
        match unpack(&cache, file, contents) {
            Ok(path) => return Ok(path),
            Err(cause) => writeln!(refusals, "  {}: {cause:#}", cache.display())?,
        }
    }
    bail!(
        "cannot unpack {file}\n{refusals}set {} to a folder that only you can write to, \
         on a file system that allows execution",
        places::VARIABLE
    )
}

/// The copy that `opnew install` put beside this command.
fn installed(file: &str, contents: &[u8]) -> Option<PathBuf> {
    let folder = env::current_exe().ok()?.parent()?.with_file_name("lib");
    let path = folder.join(file);
    (is_intact(&path, contents) && require_fit(&folder).is_ok()).then_some(path)
}

fn unpack(cache: &Path, file: &str, contents: &[u8]) -> Result<PathBuf> {
    files::create_folder(cache)?;
    // Once resolved, the path holds no link that its owner could later point elsewhere.
    let cache = cache.canonicalize()?;
    require_fit(&cache)?;
    let folder = cache.join(env!("OPNEW_LIBRARIES_DIGEST"));
    files::create_folder(&folder)?;
    trust::require_private(&folder)?;
    let path = folder.join(file);
    if !is_intact(&path, contents) {
        files::replace(&path, contents, files::READABLE)?;
    }
    Ok(path)
}

fn is_intact(path: &Path, contents: &[u8]) -> bool {
    trust::require_private(path).is_ok() && fs::read(path).is_ok_and(|found| found == contents)
}

fn require_fit(folder: &Path) -> Result<()> {
    // The loader splits LD_PRELOAD at spaces and colons, expands `$LIB`, and knows no escapes.
    let is_special = |byte| b" :$".contains(byte);
    ensure!(
        !folder.as_os_str().as_bytes().iter().any(is_special),
        "LD_PRELOAD cannot name a path with a space, a colon or a dollar sign"
    );
    trust::require_private(folder)?;
    trust::require_private_route(folder)?;
    files::require_executable_mount(folder)
}
