//! Runs a program with a time limit and captures its output.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc;
use std::time::Duration;

use crate::Outcome;
use crate::paths::{built, kept_dir, opnew};

const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// The limit is counted in ticks, so time that the test run spends suspended does not use it up.
const TICK: Duration = Duration::from_millis(100);

/// A command that can be run any number of times.
#[derive(Clone, Debug)]
#[must_use]
pub struct Run {
    words: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    dir: Option<PathBuf>,
    stdin: Vec<u8>,
    limit: Duration,
    pub(crate) product: Option<PathBuf>,
}

impl Run {
    /// Runs `program` as it is.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            words: vec![program.as_ref().to_owned()],
            env: Vec::new(),
            dir: None,
            stdin: Vec::new(),
            limit: DEFAULT_LIMIT,
            product: None,
        }
    }

    /// `opnew ARGS...`
    pub fn opnew(args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        Self::new(opnew()).args(args)
    }

    /// `opnew ARGS... -- PROGRAM`; further arguments go to the program.
    pub fn under(args: impl IntoIterator<Item: AsRef<OsStr>>, program: impl AsRef<OsStr>) -> Self {
        Self::opnew(args).arg("--").arg(program)
    }

    /// Puts a tool's command line, such as `valgrind -q`, in front of this one.
    pub fn wrapped_in(mut self, tool: &Self) -> Self {
        self.words.splice(0..0, tool.words.iter().cloned());
        self.env.extend(tool.env.iter().cloned());
        self
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Preloads the `libopnew.so` that Cargo built.
    pub fn preloaded(self) -> Self {
        self.env("LD_PRELOAD", built("libopnew.so"))
    }

    /// Sets the working directory.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().to_owned());
        self
    }

    /// Sets standard input, which is otherwise empty.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Replaces the two-minute limit, past which the program is killed and the test fails.
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Names a directory that the program fills: a measurement counts its files as output.
    pub fn writes(mut self, dir: impl Into<PathBuf>) -> Self {
        self.product = Some(dir.into());
        self
    }

    /// The command without limit or capture, for tests that talk to a program while it runs.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        // Cargo's library path and the developer's own settings would decide what is tested.
        let inherited = std::env::vars_os().map(|(name, _)| name);
        for name in inherited.filter(|name| name.as_encoded_bytes().starts_with(b"OPNEW_")) {
            command.env_remove(name);
        }
        command.env_remove("LD_LIBRARY_PATH").env_remove("LD_PRELOAD");
        command.env("XDG_CACHE_HOME", kept_dir("cache")).envs(self.env.iter().cloned());
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command
    }

    /// Runs the program to its end, whatever its status.
    #[track_caller]
    pub fn output(&self) -> Outcome {
        let [mut stdin, stdout, stderr] =
            [(); 3].map(|()| tempfile::tempfile().expect("a temporary file"));
        stdin.write_all(&self.stdin).and_then(|()| stdin.rewind()).expect("the input is stored");
        let share = |file: &File| file.try_clone().expect("a free descriptor");
        let child =
            match self.command().stdin(stdin).stdout(share(&stdout)).stderr(share(&stderr)).spawn()
            {
                Ok(child) => child,
                Err(error) => panic!("cannot start {self}: {error}"),
            };
        let (status, in_time) = wait(child, self.limit);
        let outcome = Outcome {
            command: self.to_string(),
            status,
            stdout: text(stdout),
            stderr: text(stderr),
        };
        assert!(in_time, "killed after {:?}: {outcome}", self.limit);
        outcome
    }

    /// Runs the program and asserts its exit status.
    #[track_caller]
    pub fn exits(&self, code: i32) -> Outcome {
        let outcome = self.output();
        assert!(outcome.status.code() == Some(code), "expected exit status {code} from {outcome}");
        outcome
    }

    /// Runs the program and asserts that it exits with 0.
    #[track_caller]
    pub fn succeeds(&self) -> Outcome {
        self.exits(0)
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let env =
            self.env.iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
        let words = self.words.iter().map(|word| word.display().to_string());
        f.write_str(&env.chain(words).collect::<Vec<_>>().join(" "))
    }
}

/// The child's status, and whether it ended within the limit.
fn wait(mut child: Child, limit: Duration) -> (ExitStatus, bool) {
    let pid = child.id().cast_signed();
    let (ended, end) = mpsc::channel();
    std::thread::spawn(move || ended.send(child.wait().expect("the child is ours to wait for")));
    for _ in 0..limit.as_millis().div_ceil(TICK.as_millis()) {
        if let Ok(status) = end.recv_timeout(TICK) {
            return (status, true);
        }
    }
    kill_tree(pid);
    (end.recv().expect("a killed child ends"), false)
}

fn kill_tree(pid: libc::pid_t) {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, libc::SIGKILL) };
    children.split_whitespace().flat_map(str::parse).for_each(kill_tree);
}

fn text(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("the output can be read back");
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "killed after")]
    fn a_program_that_outlasts_its_limit_fails_the_test() {
        Run::new("sleep").arg("60").limit(TICK).output();
    }
}
