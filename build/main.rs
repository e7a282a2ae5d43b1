//! Builds the runtime libraries and embeds them in the command, which is all that `cargo install`
//! ships. They need a Cargo run of their own: no `std`, no unwinding, and whole-program LTO.

mod libraries;
mod link;

use libraries::{LIBRARIES, Library};
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const HEADERS: &str = "include/opnew";

const RUSTFLAGS: [&str; 2] = [
    // Exceptions and debuggers walk through these frames.
    "-Cforce-unwind-tables=yes",
    // A fast path that starts on a cache line is up to a tenth faster.
    "-Cllvm-args=-align-all-functions=6",
];

fn main() -> Result {
    println!("cargo::rerun-if-changed=build");
    if env::var_os("CARGO_FEATURE_COMMAND").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-changed=layers");
    println!("cargo::rerun-if-changed={HEADERS}");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    // OUT_DIR is PROFILE/build/PACKAGE/out.
    let profile = out.ancestors().nth(3).ok_or("OUT_DIR is not in a target folder")?;
    let work = profile.with_file_name("runtime-build");

    let mut digest = DefaultHasher::new();
    for library in LIBRARIES {
        let built = out.join(library.file);
        link::link(&compile(library, &work)?, &built)?;
        digest.write(&fs::read(&built)?);
        // Renamed into place, because a running program may have the old file mapped.
        let copy = out.join("copy");
        fs::copy(&built, &copy)?;
        fs::rename(&copy, profile.join(library.file))?;
    }
    embed(LIBRARIES.iter().map(|library| out.join(library.file)), &out.join("libraries.rs"))?;
    embed(headers()?, &out.join("headers.rs"))?;
    println!("cargo::rustc-env=OPNEW_LIBRARIES_DIGEST={:016x}", digest.finish());
    Ok(())
}

/// Compiles a library and all that it uses into one object file.
fn compile(library: &Library, work: &Path) -> Result<PathBuf> {
    let object = work.join(format!("{}.o", library.file));
    run(Command::new(env::var_os("CARGO").ok_or("CARGO is not set")?)
        .args(["rustc", "--profile=runtime", "--crate-type=staticlib"])
        .args(["--package", library.package, "--features", library.features])
        .arg("--target-dir")
        .arg(work)
        .args(["--", &format!("--emit=obj={}", object.display())])
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"))
        // Under `cargo clippy` the outer run does the linting.
        .env_remove("RUSTC_WORKSPACE_WRAPPER"))?;
    Ok(object)
}

fn headers() -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(std::path::absolute(HEADERS)?)?;
    let mut headers = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    headers.sort();
    Ok(headers)
}

/// Writes a Rust expression to `table` that lists each file's name and contents.
fn embed(files: impl IntoIterator<Item = PathBuf>, table: &Path) -> Result {
    let row = |file: PathBuf| {
        format!("({:?}, include_bytes!({file:?})),", file.file_name().unwrap_or_default())
    };
    Ok(fs::write(table, format!("&[{}]", files.into_iter().map(row).collect::<String>()))?)
}

fn run(command: &mut Command) -> Result {
    let status = command.status().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}
