//! Runs the program as a child, for the tools that report once it has ended.

use super::witness::Witness;
use super::{Program, signals};
use libc::{
    SIGABRT, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH,
};
use rustix::process::{
    Pid, Resource, Rlimit, WaitOptions, getpgid, getpgrp, getpid, set_child_subreaper, setrlimit,
    wait,
};
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How long processes that outlive the program get to end. A daemon never would.
const GRACE: Duration = Duration::from_millis(500);

const PASSED_ON: [i32; 9] =
    [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH];

#[derive(Clone, Copy)]
pub struct Supervision {
    /// How long to wait for the processes that the program leaves behind.
    pub patience: Duration,
    /// A real-time signal that is meant for this command, or zero.
    pub own_signal: i32,
}

impl Supervision {
    pub fn waiting(for_all: bool) -> Self {
        Self { patience: if for_all { Duration::MAX } else { GRACE }, own_signal: 0 }
    }
}

impl Program {
    /// As [`Program::supervise`], and calls `meanwhile` at each `interval`.
    pub fn supervise_while(
        &self,
        command: Command,
        supervision: Supervision,
        interval: Duration,
        mut meanwhile: impl FnMut(),
    ) -> anyhow::Result<ExitStatus> {
        let (ended, end) = mpsc::channel();
        std::thread::scope(|scope| {
            scope.spawn(move || ended.send(self.supervise(command, supervision)));
            loop {
                match end.recv_timeout(interval) {
                    Err(RecvTimeoutError::Timeout) => meanwhile(),
                    outcome => return outcome?,
                }
            }
        })
    }

    /// Starts `command` and waits for it. Signals that reach only this process are passed on.
    pub fn supervise(
        &self,
        mut command: Command,
        Supervision { patience, own_signal }: Supervision,
    ) -> anyhow::Result<ExitStatus> {
        let real_time =
            (libc::SIGRTMIN()..=libc::SIGRTMAX()).filter(|&signal| signal != own_signal);
        let mut signals = SignalsInfo::<WithOrigin>::new(
            PASSED_ON.into_iter().chain(real_time).chain([SIGCHLD]),
        )?;
        signals::unblock_all();
        // Where a sandbox forbids this, orphans are simply not waited for.
        let _ = set_child_subreaper(Some(getpid()));
        // A shell that became this command may have left it children of its own.
        let inherited = children();
        let child = Pid::from_child(&command.spawn().map_err(|cause| self.cannot_start(cause))?);
        drop(command);
        let mut witness = Witness::start();
        let status = loop {
            if let Some(status) = reap(child) {
                break status;
            }
            let received: Vec<_> = signals.wait().filter(|sent| sent.signal != SIGCHLD).collect();
            let unseen = witness.unseen(received.iter().map(|sent| sent.signal).collect());
            for sent in &received {
                // The terminal sends these to the whole group, but a hangup to the session's leader.
                let is_groups =
                    sent.process.is_none() && matches!(sent.signal, SIGINT | SIGQUIT | SIGWINCH);
                if !is_groups && unseen.contains(&sent.signal)
                    || getpgid(Some(child)) != Ok(getpgrp())
                {
                    send(child, sent.signal);
                }
            }
        };
        drop(witness);
        let mut deadline = Instant::now().checked_add(patience);
        loop {
            reap(child);
            let orphans: Vec<_> =
                children().into_iter().filter(|pid| !inherited.contains(pid)).collect();
            if orphans.is_empty() || deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(status);
            }
            for sent in signals.pending().filter(|sent| sent.signal != SIGCHLD) {
                orphans.iter().for_each(|&orphan| send(orphan, sent.signal));
                if matches!(sent.signal, SIGINT | SIGTERM | SIGQUIT) {
                    deadline = Some(Instant::now() + GRACE);
                }
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Collects every child that has ended, and gives the status of `wanted` if it is among them.
fn reap(wanted: Pid) -> Option<ExitStatus> {
    let ended = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok()?);
    ended
        .filter(|&(pid, _)| pid == wanted)
        .last()
        .map(|(_, status)| ExitStatus::from_raw(status.as_raw()))
}

fn children() -> Vec<Pid> {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists: String = threads
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

pub fn send(process: Pid, signal: i32) {
    // SAFETY: `kill` touches no memory. rustix has no safe way to name a real-time signal.
    unsafe { libc::kill(process.as_raw_pid(), signal) };
}

/// Ends this process as the program ended: by the same signal, or else with the same code.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // A core dump of this command would overwrite the program's.
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
