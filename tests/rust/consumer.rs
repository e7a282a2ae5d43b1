//! Builds a crate that depends on opnew as a user's would.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use opnew_testkit::{Run, built, repo};

/// The same program twice; the second is also linked with `libopnew.a`.
const MANIFEST: &str = r#"[package]
name = "consumer"
edition = "2024"

[[bin]]
name = "alone"
path = SOURCE

[[bin]]
name = "beside-archive"
path = SOURCE

[dependencies]
opnew = { path = CHECKOUT, default-features = false }

[profile.release]
debug = "line-tables-only"

[workspace]
"#;

static CRATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumer");
    let quoted = |path| format!("{:?}", repo(path));
    let manifest = MANIFEST
        .replace("SOURCE", &quoted("tests/rust/programs/consumer.rs"))
        .replace("CHECKOUT", &quoted(""));
    fs::create_dir_all(&dir).unwrap();
    // Copied under another name and renamed, as each test may be a process of its own.
    for (name, text) in
        [("Cargo.toml", manifest), ("Cargo.lock", fs::read_to_string(repo("Cargo.lock")).unwrap())]
    {
        let draft = dir.join(std::process::id().to_string());
        fs::write(&draft, text).and_then(|()| fs::rename(&draft, dir.join(name))).unwrap();
    }
    dir
});

pub fn cargo(command: &str) -> Run {
    let cargo = Run::new(env!("CARGO")).args([command, "--offline"]).dir(&*CRATE);
    cargo.env("CARGO_TARGET_DIR", CRATE.join("target")).limit(Duration::from_secs(1200))
}

fn compile(name: &str, rustc_flags: &[String]) -> PathBuf {
    cargo("rustc").args(["--release", "--bin", name, "--"]).args(rustc_flags).succeeds();
    CRATE.join("target/release").join(name)
}

pub static ALONE: LazyLock<PathBuf> = LazyLock::new(|| compile("alone", &[]));

pub static BESIDE_ARCHIVE: LazyLock<PathBuf> = LazyLock::new(|| {
    let archive = built("libopnew.a");
    let flags = include_str!("../../packaging/archive-flags.txt").lines().chain(archive.to_str());
    let mut flags: Vec<String> = flags.map(|flag| format!("-Clink-arg={flag}")).collect();
    // Cargo does not watch linked files, but does link again when a flag changes.
    flags.push(format!("-Cmetadata={:?}", archive.metadata().unwrap().modified().unwrap()));
    compile("beside-archive", &flags)
});
