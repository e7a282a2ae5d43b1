//! `opnew install`: lays out the command, libraries, headers and build-system files under a prefix.
//!
//! No file names the prefix, so the tree can be moved, packed or staged.

mod integration;
mod manuals;

use crate::{files, libraries};
use anyhow::{Context, Result, anyhow};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

const HEADERS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// A path below the prefix, and what the file holds.
type Entry = (String, Vec<u8>);

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that gets bin/, include/, lib/ and share/, such as ~/.local or /usr/local
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    prefix: PathBuf,
}

/// `definition` is the whole command line's, from which the manuals are made.
pub fn run(Arguments { prefix }: Arguments, definition: clap::Command) -> Result<ExitCode> {
    let command = env::current_exe().and_then(fs::read).context("cannot read opnew itself")?;
    let mut entries = vec![("share/doc/opnew/copyright".into(), LICENSE.into())];
    entries.extend(in_folder("lib", libraries::EMBEDDED));
    entries.extend(in_folder("include/opnew", HEADERS));
    entries.extend(integration::entries());
    entries.extend(manuals::entries(definition)?);

    lay_out(&prefix, &command, &entries).map_err(|cause| {
        anyhow!(
            "cannot install into {}: {cause:#}\n\
             choose a prefix where you can write and run programs, such as --prefix ~/.local",
            prefix.display()
        )
    })?;
    eprintln!(
        "opnew: installed into {0}\nnext: {0}/bin/opnew run -- PROGRAM, \
         or cmake -DCMAKE_PREFIX_PATH={0} with find_package(opnew)",
        files::quoted(&prefix.canonicalize()?)
    );
    Ok(ExitCode::SUCCESS)
}

const LICENSE: &str = include_str!("../../../LICENSE");

fn in_folder(folder: &str, embedded: &[(&str, &[u8])]) -> Vec<Entry> {
    embedded.iter().map(|(name, bytes)| (format!("{folder}/{name}"), bytes.to_vec())).collect()
}

fn lay_out(prefix: &Path, command: &[u8], entries: &[Entry]) -> Result<()> {
    files::create_folder(prefix)?;
    files::require_executable_mount(prefix)?;
    for (name, contents) in entries {
        write(&prefix.join(name), contents, files::READABLE).context(name.clone())?;
    }
    write(&prefix.join("bin/opnew"), command, files::EXECUTABLE).context("bin/opnew")?;

    // The command acts as Valgrind when it is called by this name.
    let bin = prefix.join("bin");
    let link = tempfile::Builder::new().make_in(&bin, |draft| symlink("opnew", draft))?;
    link.persist(bin.join("opnew-valgrind")).context("bin/opnew-valgrind")
}

fn write(path: &Path, contents: &[u8], mode: u32) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), files::create_folder)?;
    files::replace(path, contents, mode)
}
