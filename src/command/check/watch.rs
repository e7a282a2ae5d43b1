//! Follows the records of a running process tree, so that a service need not end to be heard.

use crate::launch;
use opnew_format::check::{FINDING, Occurrences, SCAN, Scan, Settings};
use opnew_reader::{Record, RecordDirectory, is_in_use};
use rustix::process::Pid;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io, thread};

pub trait Observer {
    /// The record has new mistakes. The reaction counts if the settings make a process stop for them.
    fn mistakes(&mut self, record: &Record, is_first_process: bool) -> Reaction;

    /// The record has the result of a leak scan that was asked for.
    fn leak_scan(&mut self, record: &Record);
}

pub enum Reaction {
    Continue,
    Stay,
    Kill,
}

struct Followed {
    record: Record,
    findings: usize,
    scans: usize,
}

pub struct Watcher<'a> {
    directory: &'a RecordDirectory,
    settings: &'a Settings,
    /// `None` once a record's process has ended.
    records: HashMap<PathBuf, Option<Followed>>,
    first_pid: Option<u32>,
    stopped: Vec<(u32, PathBuf)>,
    scan_wanted: Arc<AtomicBool>,
    end_wanted: Arc<AtomicBool>,
}

impl<'a> Watcher<'a> {
    pub fn new(directory: &'a RecordDirectory, settings: &'a Settings) -> io::Result<Self> {
        let (scan_wanted, end_wanted) = (Arc::default(), launch::end_request()?);
        // The supervisor passes the ordinary signals on by itself.
        if settings.leak_signal >= libc::SIGRTMIN() {
            signal_hook::flag::register(settings.leak_signal, Arc::clone(&scan_wanted))?;
        }
        let (records, stopped) = Default::default();
        Ok(Self { directory, settings, records, first_pid: None, stopped, scan_wanted, end_wanted })
    }

    pub fn interval(&self) -> Duration {
        Duration::from_millis(if self.settings.stop { 20 } else { 250 })
    }

    /// Reads what is new. Whatever cannot be read now is left for the final report.
    pub fn look(&mut self, observer: &mut impl Observer) {
        // A stopped process cannot act on Ctrl-C.
        if self.end_wanted.swap(false, Relaxed) {
            self.resume_stopped();
        }
        let scan_wanted = self.scan_wanted.swap(false, Relaxed);
        for path in self.directory.paths().unwrap_or_default() {
            let Some(mut followed) = self.take(&path) else { continue };
            let is_running = is_in_use(&path).unwrap_or(false);
            if followed.record.catch_up(&path).is_ok() {
                self.tell(&mut followed, &path, observer);
            }
            if scan_wanted {
                send(followed.record.process.pid, &path, self.settings.leak_signal);
            }
            self.records.insert(path, is_running.then_some(followed));
        }
    }

    pub fn resume_stopped(&mut self) {
        for (pid, path) in self.stopped.drain(..) {
            send(pid, &path, libc::SIGCONT);
        }
    }

    fn take(&mut self, path: &Path) -> Option<Followed> {
        match self.records.get_mut(path) {
            Some(known) => known.take(),
            None => {
                Some(Followed { record: Record::read_if_ready(path).ok()??, findings: 0, scans: 0 })
            }
        }
    }

    fn tell(&mut self, followed: &mut Followed, path: &Path, observer: &mut impl Observer) {
        let record = &followed.record;
        let pid = record.process.pid;
        let is_first_process = *self.first_pid.get_or_insert(pid) == pid;
        let findings = record.entries::<Occurrences>(FINDING).count();
        if findings > std::mem::replace(&mut followed.findings, findings) {
            let has_stopped = self.settings.stop && wait_until_stopped(pid);
            match observer.mistakes(record, is_first_process) {
                Reaction::Continue if has_stopped => send(pid, path, libc::SIGCONT),
                Reaction::Continue => {}
                Reaction::Stay => self.stopped.push((pid, path.to_owned())),
                Reaction::Kill => send(pid, path, libc::SIGKILL),
            }
        }
        let asked_for =
            |(scan, _): &(Scan, _)| scan.signal != 0 && scan.signal == self.settings.leak_signal;
        let scans = record.entries(SCAN).filter(asked_for).count();
        if scans > std::mem::replace(&mut followed.scans, scans) {
            observer.leak_scan(record);
        }
    }
}

/// A process stops just after it has written its finding, and `SIGCONT` before that would be lost.
fn wait_until_stopped(pid: u32) -> bool {
    let state = || {
        fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
    };
    for _ in 0..1000 {
        match state() {
            Some('T') => return true,
            Some('t' | 'Z') | None => return false,
            Some(_) => thread::sleep(Duration::from_millis(1)),
        }
    }
    false
}

/// Signals `pid` if that is still the process which writes `record`, since ids are reused.
fn send(pid: u32, record: &Path, signal: i32) {
    let name = record.file_name().unwrap_or_default().to_string_lossy();
    if fs::read(format!("/proc/{pid}/maps"))
        .is_ok_and(|maps| String::from_utf8_lossy(&maps).contains(&*name))
        && let Some(process) = Pid::from_raw(pid as i32)
    {
        launch::send(process, signal);
    }
}
