//! Gives every rerun the standard input that the first run read.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use tempfile::NamedTempFile;

/// A copy of the input so far; `None` if it comes from a terminal.
pub struct Input(Option<NamedTempFile>);

impl Input {
    /// Passes standard input on to `command`, and keeps a copy.
    pub fn capture(command: &mut Command) -> io::Result<Self> {
        if io::stdin().is_terminal() {
            return Ok(Self(None));
        }
        let kept = NamedTempFile::new()?;
        let (reader, mut pipe) = io::pipe()?;
        let mut copy = kept.reopen()?;
        let mut source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        command.stdin(reader);
        // Never joined: the input may stay open, and unread, for ever.
        std::thread::spawn(move || -> io::Result<()> {
            let mut buffer = [0; 1 << 16];
            loop {
                let length = source.read(&mut buffer)?;
                if length == 0 {
                    return Ok(());
                }
                copy.write_all(&buffer[..length])?;
                pipe.write_all(&buffer[..length])?;
            }
        });
        Ok(Self(Some(kept)))
    }

    pub fn replay(&self) -> io::Result<Stdio> {
        self.0.as_ref().map_or(Ok(Stdio::null()), |kept| kept.reopen().map(Stdio::from))
    }
}
