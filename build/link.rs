//! Turns one object file into a shared library or an archive.

use crate::{Result, run};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Rust's own symbols would clash with those of any other Rust library in the program.
const PRIVATE_SYMBOLS: [&str; 4] = ["_R*", "_ZN*17h*E", "*rust_*", "__opnew_*"];

pub fn link(object: &Path, library: &Path) -> Result {
    let member = library.with_file_name("opnew.o");
    let is_archive = library.extension().is_some_and(|extension| extension == "a");
    // A program may define any of the archive's symbols itself.
    let weakened = if is_archive { defined_symbols(object)? } else { Vec::new() };
    let weakened = weakened.iter().map(|name| format!("--weaken-symbol={name}"));
    run(Command::new("objcopy")
        .args(["--wildcard", "--strip-debug", "--remove-section=.llvm*"])
        .args(PRIVATE_SYMBOLS.map(|pattern| format!("--localize-symbol={pattern}")))
        .args(weakened)
        .args([object, &member]))?;
    if is_archive { archive(&member, library) } else { shared(&member, library) }
}

fn defined_symbols(object: &Path) -> Result<Vec<String>> {
    let flags = ["--extern-only", "--defined-only", "--portability"];
    let output = Command::new("nm").args(flags).arg(object).output()?;
    output.status.success().then_some(()).ok_or("nm cannot list the runtime's symbols")?;
    let listing = String::from_utf8(output.stdout)?;
    Ok(listing.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect())
}

fn archive(member: &Path, library: &Path) -> Result {
    if library.exists() {
        fs::remove_file(library)?;
    }
    run(Command::new("ar").arg("crsD").args([library, member]))
}

fn shared(object: &Path, library: &Path) -> Result {
    let name = library.file_name().ok_or("a library has no name")?;
    run(Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-nostartfiles", "-static-libgcc"])
        .arg("-Wl,--gc-sections,--as-needed,--hash-style=gnu,--build-id,-O1")
        .arg("-Wl,-z,nodelete,-z,now,-z,relro,-z,defs,-z,noexecstack")
        .arg(format!("-Wl,-soname,{}", name.display()))
        .args(["-fuse-ld=bfd", "-Wl,-T,build/seldom.ld"])
        .arg(object)
        .args(["-pthread", "-ldl", "-o"])
        .arg(library))
}
