//! Finds the system's programs, and installs missing ones from Debian's packages where that is allowed.

use std::path::PathBuf;
use std::time::Duration;

use crate::paths::kept_dir;
use crate::{Run, cache};

const INSTALL_LIMIT: Duration = Duration::from_secs(1800);

/// The first of `names` that is on the `PATH`.
pub fn find(names: &[&str]) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let candidates = |name| std::env::split_paths(&path).map(move |dir| dir.join(name));
    names.iter().flat_map(candidates).find(|candidate| candidate.is_file())
}

/// The first of `names` that is on the `PATH`; otherwise the test fails and names the package.
#[track_caller]
pub fn require(names: &[&str], package: &str) -> PathBuf {
    match find(names) {
        Some(program) => program,
        None => {
            panic!("{} is missing: install the package {package}, or run scripts/test", names[0])
        }
    }
}

/// Whether the tests run as root.
pub fn is_root() -> bool {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() == 0 }
}

/// What `locate` finds, after installing `package` if it found nothing.
pub(crate) fn provide(
    package: &str,
    locate: impl Fn() -> Option<PathBuf>,
) -> Result<PathBuf, String> {
    if let Some(found) = locate() {
        return Ok(found);
    }
    let apt = find(&["apt-get"])
        .filter(|_| is_root())
        .ok_or_else(|| format!("install the package {package}"))?;
    let apt = Run::new(apt).env("DEBIAN_FRONTEND", "noninteractive").arg("-qq");
    let install = apt.clone().args(["install", "-y", "--no-install-recommends", package]);
    let _lock = cache::lock(&kept_dir("apt"));
    eprintln!("installing {package}");
    attempt(&install).or_else(|_| attempt(&apt.arg("update")).and_then(|()| attempt(&install)))?;
    locate().ok_or_else(|| format!("the package {package} does not hold it"))
}

/// Runs one step of an installation.
pub(crate) fn attempt(step: &Run) -> Result<(), String> {
    let outcome = step.clone().limit(INSTALL_LIMIT).output();
    if outcome.status.success() { Ok(()) } else { Err(outcome.to_string()) }
}
