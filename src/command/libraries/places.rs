//! Where the libraries may be unpacked.

use std::env;
use std::path::{Path, PathBuf};

/// Names the cache, in place of the usual places.
pub const VARIABLE: &str = "OPNEW_CACHE_DIR";

/// The folders to try, best first.
pub fn caches() -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os(VARIABLE).filter(|chosen| !chosen.is_empty()) {
        return vec![chosen.into()];
    }
    let user = rustix::process::geteuid();
    let lasting = [
        absolute("XDG_CACHE_HOME"),
        // A server that root starts drops its privileges, and could not read root's home after that.
        user.is_root().then(|| "/var/cache".into()),
        absolute("HOME").filter(|home| home.is_dir()).map(|home| home.join(".cache")),
        absolute("XDG_RUNTIME_DIR"),
    ];
    let temporary = [absolute("TMPDIR"), Some("/var/tmp".into()), Some("/tmp".into())];
    let own_folder = |shared: PathBuf| shared.join(format!("opnew-{}", user.as_raw()));
    let lasting = lasting.into_iter().flatten().map(|folder| folder.join("opnew"));
    lasting.chain(temporary.into_iter().flatten().map(own_folder)).collect()
}

fn absolute(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| Path::new(value).is_absolute()).map(PathBuf::from)
}
