//! Where the checkout, the built product and the tests' own files are.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// A file of the checkout. An absolute path is returned as it is.
pub fn repo(relative: impl AsRef<Path>) -> PathBuf {
    let testkit = Path::new(env!("CARGO_MANIFEST_DIR"));
    testkit.parent().expect("testkit is inside the checkout").join(relative)
}

/// The `opnew` command that Cargo built for this test.
pub fn opnew() -> PathBuf {
    built("opnew")
}

/// A product of the build, such as `libopnew.so`.
pub fn built(name: &str) -> PathBuf {
    let path = profile_dir().join(name);
    assert!(path.exists(), "{} is not built", path.display());
    path
}

/// A new empty directory, removed when the value is dropped.
pub fn scratch() -> TempDir {
    TempDir::with_prefix("opnew-test-").expect("the temporary directory is writable")
}

/// `target/release`: a test's executable lies in its `deps`.
pub(crate) fn profile_dir() -> PathBuf {
    let test = std::env::current_exe().expect("the test knows its own path");
    test.ancestors().nth(2).expect("Cargo runs the test").to_owned()
}

/// A directory that lasts from one test run to the next, until `cargo clean`.
pub(crate) fn kept_dir(name: impl AsRef<Path>) -> PathBuf {
    let dir = profile_dir().join("testkit").join(name);
    std::fs::create_dir_all(&dir).expect("the target directory is writable");
    dir
}
