//! Runs the program as a child, for the tools that report once it has ended.
#![allow(dead_code)]

use super::Program;
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

impl Program {
    /// Starts `command` and waits for it. Signals that another process sends to this one are
    /// passed on, after `before_signal` has seen the child's id and the signal.
    pub fn supervise(
        &self,
        mut command: Command,
        mut before_signal: impl FnMut(u32, i32),
    ) -> anyhow::Result<ExitStatus> {
        let watched = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
        let mut signals = SignalsInfo::<WithOrigin>::new(watched)?;
        let mut child = command.spawn().map_err(|cause| self.cannot_start(cause))?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // The terminal's signals have no sender, and reach the child by themselves.
            for sent in
                signals.wait().filter(|sent| sent.signal != SIGCHLD && sent.process.is_some())
            {
                before_signal(child.id(), sent.signal);
                if let Some(signal) = Signal::from_named_raw(sent.signal) {
                    // It may have ended already.
                    let _ = kill_process(Pid::from_child(&child), signal);
                }
            }
        }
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
