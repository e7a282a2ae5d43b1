//! Finds the user's program and starts it under one of the libraries.

mod obstacle;
mod signals;
mod supervise;
mod witness;

pub use obstacle::Obstacle;
pub use signals::end_request;
pub use supervise::{Supervision, exit_like, send};

use crate::libraries;
use anyhow::bail;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fmt, io};

pub const NO_RECORD_FOLDER: &str =
    "cannot make a folder for the records; set TMPDIR to one that you can write";

#[derive(clap::Args)]
pub struct ProgramArguments {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    pub words: Vec<OsString>,
}

pub struct Program {
    pub path: PathBuf,
    /// The name as typed, then the arguments.
    pub words: Vec<OsString>,
}

impl Program {
    /// Looks the first word up as a shell would.
    pub fn find(words: &[OsString]) -> Result<Self, CannotStart> {
        let name = words.first().cloned().unwrap_or_default();
        let has_folder = name.as_encoded_bytes().contains(&b'/');
        let search = env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
        let path = if has_folder {
            std::fs::metadata(&name).map(|_| PathBuf::from(&name))
        } else {
            which::which_in(&name, Some(search), ".").map_err(|_| io::ErrorKind::NotFound.into())
        };
        match path {
            Ok(path) => Ok(Self { path, words: words.to_vec() }),
            Err(cause) => Err(CannotStart { name: name.into(), cause }),
        }
    }

    /// Why a preloaded library would not take effect, if it would not.
    pub fn obstacle(&self) -> Option<Obstacle> {
        obstacle::find(&self.path)
    }

    /// The program as it would start without opnew.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.words[0]).args(&self.words[1..]);
        signals::inherit(&mut command);
        command
    }

    /// The program with `library` in front of whatever is preloaded already.
    pub fn preloaded(&self, library: &str) -> anyhow::Result<Command> {
        let mut preload = libraries::path(library)?.into_os_string();
        if let Some(others) = env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
            preload.push(":");
            preload.push(others);
        }
        let mut command = self.command();
        command.env("LD_PRELOAD", preload);
        Ok(command)
    }

    /// The program under a tool's library. Behind most obstacles it still runs, and its children may be seen.
    pub fn under_tool(&self, library: &str, verb: &str) -> anyhow::Result<Command> {
        if let Some(obstacle @ (Obstacle::Sanitizer | Obstacle::OtherAllocator)) = self.obstacle() {
            bail!("cannot {verb} {self}: {obstacle}");
        }
        self.preloaded(library)
    }

    /// Returns only if the program cannot be started.
    pub fn replace_this_process(&self, mut command: Command) -> CannotStart {
        self.cannot_start(command.exec())
    }

    fn cannot_start(&self, cause: io::Error) -> CannotStart {
        CannotStart { name: self.path.clone(), cause }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}", self.words[0])
    }
}

#[derive(Debug)]
pub struct CannotStart {
    name: PathBuf,
    cause: io::Error,
}

impl CannotStart {
    /// The status that a shell gives.
    pub fn exit_code(&self) -> u8 {
        if self.cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

impl fmt::Display for CannotStart {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, cause } = self;
        let has_folder = name.as_os_str().as_encoded_bytes().contains(&b'/');
        let explanation = match cause.kind() {
            io::ErrorKind::NotFound if has_folder && name.exists() => {
                "its interpreter or loader is not found; install that".into()
            }
            io::ErrorKind::NotFound if has_folder => "no such file; check the path".into(),
            io::ErrorKind::NotFound if name.is_file() => {
                "not found in PATH; put ./ before a program in this folder".into()
            }
            io::ErrorKind::NotFound => "not found in PATH; check the name or give a path".into(),
            _ if name.is_dir() => "it is a directory; name a program in it".into(),
            io::ErrorKind::PermissionDenied => {
                "permission denied; make it executable with chmod +x".into()
            }
            _ => cause.to_string(),
        };
        write!(formatter, "cannot run {name:?}: {explanation}")
    }
}

impl std::error::Error for CannotStart {}
