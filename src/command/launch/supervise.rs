//! Runs the program as a child, for the tools that report once it has ended.

use super::Program;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, getpid, kill_process, set_child_subreaper,
    setrlimit, wait,
};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

/// How long processes that outlive the program get to end. A daemon never would.
pub const GRACE: Duration = Duration::from_millis(500);

impl Program {
    /// Starts `command` and waits for it, then up to `patience` for the processes that it left
    /// behind. Signals that another process sends to this one are passed on, after
    /// `before_signal` has seen the child's id and the signal.
    pub fn supervise(
        &self,
        mut command: Command,
        patience: Duration,
        mut before_signal: impl FnMut(u32, i32),
    ) -> anyhow::Result<ExitStatus> {
        let watched = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
        let mut signals = SignalsInfo::<WithOrigin>::new(watched)?;
        // Where a sandbox forbids this, orphans are simply not waited for.
        let _ = set_child_subreaper(Some(getpid()));
        // A shell that became this command may have left it children of its own.
        let inherited = children();
        let child = Pid::from_child(&command.spawn().map_err(|cause| self.cannot_start(cause))?);
        drop(command);
        let status = loop {
            if let Some(status) = reap(child) {
                break status;
            }
            // The terminal's signals have no sender, and reach the child by themselves.
            for sent in
                signals.wait().filter(|sent| sent.signal != SIGCHLD && sent.process.is_some())
            {
                before_signal(child.as_raw_pid() as u32, sent.signal);
                send(child, sent.signal);
            }
        };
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

fn send(process: Pid, signal: i32) {
    if let Some(signal) = Signal::from_named_raw(signal) {
        // It may have ended already.
        let _ = kill_process(process, signal);
    }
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
