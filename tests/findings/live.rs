//! Talking to a program that is still running.

use crate::{FOUND, check};
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

struct Service {
    command: Child,
    lines: Receiver<String>,
}

impl Service {
    fn start(options: &[&str], cases: &[&str]) -> Self {
        let mut command = check(options, cases).command();
        let mut command = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(command.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { command, lines }
    }

    fn wait_until_paused(&mut self) {
        BufReader::new(self.command.stdout.as_mut().unwrap())
            .read_line(&mut String::new())
            .unwrap();
    }

    fn expect(&self, text: &str) -> String {
        let mut lines =
            std::iter::from_fn(|| self.lines.recv_timeout(Duration::from_secs(120)).ok());
        lines.find(|line| line.contains(text)).unwrap_or_else(|| panic!("never said {text:?}"))
    }

    /// The exit code, and the rest of the report.
    fn finish(mut self) -> (Option<i32>, String) {
        (self.command.wait().unwrap().code(), self.lines.iter().collect())
    }
}

fn send(pid: u32, signal: i32) {
    // SAFETY: `kill` touches no memory, and the process is this test's own.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

#[test]
fn a_service_reports_as_it_goes_and_its_leaks_on_demand() {
    let mut service = Service::start(&[], &["twice", "leak", "pause", "big-leak"]);
    service.wait_until_paused();
    service.expect("error[double-delete]");
    send(service.command.id(), 62);
    service.expect("has 1 leak so far, with 48 bytes lost");
    let (code, rest) = service.finish();
    assert_eq!(code, Some(FOUND));
    assert!(
        rest.contains("3 findings (1 double-delete, 2 leak)")
            && !rest.contains("error[double-delete]"),
        "{rest}"
    );
}

#[test]
fn a_terminated_service_reports_its_leaks() {
    let mut service = Service::start(&[], &["leak", "pause", "big-leak"]);
    service.wait_until_paused();
    send(service.command.id(), libc::SIGTERM);
    service.expect("1 finding (1 leak)");
    assert_eq!(service.finish().0, Some(FOUND));
}

#[test]
fn stop_holds_the_program_at_its_finding() {
    let service = Service::start(&["--stop"], &["twice"]);
    let line = service.expect("gdb -p ");
    let pid: u32 =
        line.split("gdb -p ").nth(1).unwrap().split('`').next().unwrap().parse().unwrap();
    assert!(
        std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("T (stopped)")
    );
    send(pid, libc::SIGCONT);
    assert_eq!(service.finish().0, Some(FOUND));
}

#[test]
fn a_stopped_program_can_still_be_terminated() {
    let service = Service::start(&["--stop"], &["twice", "pause"]);
    service.expect("gdb -p ");
    send(service.command.id(), libc::SIGTERM);
    service.expect("1 finding");
    assert_eq!(service.finish().0, Some(FOUND));
}
