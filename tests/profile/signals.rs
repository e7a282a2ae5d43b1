//! Each tool's command stands between the program and whoever signals it.

use crate::support::case;
use opnew_testkit::{Run, scratch};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

const TOOLS: [&str; 3] = ["profile", "trace", "check"];

#[test]
fn a_signal_arrives_once_whether_it_is_sent_to_the_command_or_to_its_group() {
    let folder = scratch();
    for tool in TOOLS {
        let run = case("processes.cpp", &["echo-signals"]).wrapped_in(&Run::opnew([tool, "--"]));
        let mut command = run.dir(&folder).command();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.process_group(0).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "ready");
        let pid = child.id() as i32;
        // Real-time signals queue, so a second delivery would come before the next one's first.
        let steps = [pid, -pid, pid, -pid, pid].into_iter().zip(libc::SIGRTMIN()..);
        for (target, signal) in steps {
            // SAFETY: `kill` touches no memory, and the targets are this test's own children.
            unsafe { libc::kill(target, signal) };
            assert_eq!(lines.next().unwrap(), signal.to_string(), "{tool}");
        }
        child.stdin.take().unwrap().write_all(b"x").unwrap();
        assert!(child.wait().unwrap().code().is_some());
    }
}

#[test]
fn a_hangup_reaches_the_program_when_the_command_leads_the_session() {
    let folder = scratch();
    for tool in TOOLS {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags).unwrap();
        let terminal = unlockpt(&master).and_then(|()| ioctl_tiocgptpeer(&master, flags)).unwrap();
        let script = "trap 'kill $!; echo hangup' HUP; sleep 20 & echo ready; wait";
        let run = Run::under([tool], "sh").args(["-c", script]).dir(&folder);
        let mut command = run.wrapped_in(&Run::new("setsid").arg("--ctty")).command();
        command.stdin(terminal).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "ready");
        drop(master);
        assert_eq!(lines.next().as_deref(), Some("hangup"), "{tool}");
        child.wait().unwrap();
    }
}

#[test]
fn a_blocked_signal_stays_blocked_for_the_program_alone() {
    let folder = scratch();
    let blocking = Run::new("env").arg("--block-signal=CHLD");
    for tool in TOOLS {
        let run = Run::under([tool], "grep").args(["SigBlk", "/proc/self/status"]);
        let outcome = run.wrapped_in(&blocking).dir(&folder).output();
        assert_eq!(outcome.stdout, "SigBlk:\t0000000000010000\n", "{outcome}");
    }
}
