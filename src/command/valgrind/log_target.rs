//! Where a log goes: `--log-file` with its `%` codes, or `--log-fd`.

use crate::destination::cannot_write;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter};
use std::os::fd::{BorrowedFd, RawFd};
use std::path::{Path, PathBuf};

pub enum LogTarget {
    Descriptor(RawFd),
    File(Vec<Part>),
}

pub enum Part {
    Text(OsString),
    Pid,
}

impl LogTarget {
    pub fn file(mut pattern: &str) -> Result<Self> {
        ensure!(!pattern.is_empty(), "expected a file name");
        let mut parts = Vec::new();
        while let Some((text, code)) = pattern.split_once('%') {
            let (part, rest) = match code.split_at_checked(1) {
                Some(("p", rest)) => (Part::Pid, rest),
                Some(("n", rest)) => (Part::Text("1".into()), rest),
                Some(("%", rest)) => (Part::Text("%".into()), rest),
                Some(("q", rest)) => {
                    let (name, rest) = rest
                        .strip_prefix('{')
                        .and_then(|rest| rest.split_once('}'))
                        .context("expected %q{VARIABLE}")?;
                    (
                        Part::Text(
                            std::env::var_os(name)
                                .with_context(|| format!("the variable {name} is not set"))?,
                        ),
                        rest,
                    )
                }
                _ => bail!("expected p, n, q or % after %"),
            };
            parts.extend([Part::Text(text.into()), part]);
            pattern = rest;
        }
        parts.push(Part::Text(pattern.into()));
        Ok(Self::File(parts))
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    pub fn is_per_process(&self) -> bool {
        matches!(self, Self::File(parts) if parts.iter().any(|part| matches!(part, Part::Pid)))
    }

    /// Empties the file, or checks the folder, so that a bad path fails before the program runs.
    pub fn prepare(&self) -> Result<()> {
        match self {
            Self::Descriptor(_) => self.write(0, |_| Ok(())),
            Self::File(parts) => {
                let path = path(parts, 0);
                let outcome = match self.is_per_process() {
                    true => {
                        tempfile::tempfile_in(Path::new(".").join(&path).parent().unwrap_or(&path))
                    }
                    false => File::create(&path),
                };
                outcome.map(drop).with_context(|| cannot_write(&path))
            }
        }
    }

    /// Adds to the log of the process `pid`.
    pub fn write(
        &self,
        pid: u32,
        contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let fill = |file| contents(&mut BufWriter::new(file));
        match *self {
            Self::Descriptor(..0) => Ok(()),
            Self::Descriptor(number) => {
                // SAFETY: the number is only duplicated, which fails if it is not open.
                let copy = unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned();
                copy.map(File::from)
                    .and_then(fill)
                    .with_context(|| format!("cannot write to descriptor {number}"))
            }
            Self::File(ref parts) => {
                let path = path(parts, pid);
                let own_file = self.is_per_process();
                let file = OpenOptions::new()
                    .create(true)
                    .write(true)
                    .truncate(own_file)
                    .append(!own_file)
                    .open(&path);
                file.and_then(fill).with_context(|| cannot_write(&path))
            }
        }
    }
}

fn path(parts: &[Part], pid: u32) -> PathBuf {
    let expand = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Pid => pid.to_string().into(),
    };
    parts.iter().map(expand).collect::<OsString>().into()
}
