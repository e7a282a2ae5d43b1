//! Gives every rerun the standard input that the first run read.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use tempfile::NamedTempFile;

pub enum Input {
    Terminal,
    /// A regular file, and where the first run began to read it.
    File(u64),
    /// What has come through a pipe so far.
    Copy(NamedTempFile),
}

/// Opening this gives the same file a position of its own.
const OWN_INPUT: &str = "/proc/self/fd/0";

impl Input {
    /// Passes standard input on to `command`, and keeps what it takes to repeat it.
    pub fn capture(command: &mut Command) -> io::Result<Self> {
        if io::stdin().is_terminal() {
            return Ok(Self::Terminal);
        }
        let mut source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        if source.metadata()?.is_file() && File::open(OWN_INPUT).is_ok() {
            return Ok(Self::File(source.stream_position()?));
        }
        let kept = NamedTempFile::new()?;
        let (reader, mut pipe) = io::pipe()?;
        let mut copy = kept.reopen()?;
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
        Ok(Self::Copy(kept))
    }

    pub fn replay(&self) -> io::Result<Stdio> {
        Ok(match self {
            Self::Terminal => Stdio::null(),
            Self::File(start) => {
                let mut file = File::open(OWN_INPUT)?;
                file.seek(SeekFrom::Start(*start))?;
                file.into()
            }
            Self::Copy(kept) => kept.reopen()?.into(),
        })
    }
}
