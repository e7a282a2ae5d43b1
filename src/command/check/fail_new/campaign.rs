//! `--fail-new each`: one rerun for each stack that calls `operator new`.

use super::progress::Progress;
use super::{Input, failed_new};
use crate::check::Arguments;
use crate::check::run::CheckedRun;
use crate::launch::{Program, end_request};
use anyhow::Result;
use opnew_findings::{Collector, Report, Rerun};
use opnew_format::check::{FailNew, NEW_SITE, NewSite, Settings};
use opnew_reader::Record;
use opnew_symbols::hides_operator_new;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit, kill_process_group, setrlimit,
    waitid,
};
use std::collections::{BTreeMap, HashSet};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

const TICK: Duration = Duration::from_millis(1);

pub struct Campaign<'a> {
    program: &'a Program,
    settings: Settings,
    wanted: Vec<String>,
    input: Input,
    jobs: usize,
    time_limit: Duration,
    interrupted: Arc<AtomicBool>,
}

struct Attempt {
    records: Vec<Record>,
    hung: bool,
}

impl<'a> Campaign<'a> {
    /// `first_run` is how long the program takes when nothing fails.
    pub fn new(
        program: &'a Program,
        arguments: &Arguments,
        input: Input,
        first_run: Duration,
    ) -> Result<Self> {
        Ok(Self {
            program,
            settings: arguments.settings(),
            wanted: arguments.fail_in.clone(),
            input,
            jobs: arguments.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from),
            time_limit: arguments.time_limit.unwrap_or(Duration::from_secs(5) + 10 * first_run),
            interrupted: end_request()?,
        })
    }

    /// Fails each site that `first_run` lists, and adds the outcomes to that run's report.
    pub fn run(
        &self,
        first_run: &[Record],
        collector: &mut Collector,
        rerun: &Rerun,
        report: &mut Report,
    ) -> Result<()> {
        let sites = self.sites(first_run, collector);
        // Every process counts for itself, so among several a number names no single call.
        let one_process =
            first_run.iter().filter(|record| calls(record).next().is_some()).count() == 1;
        // Many reruns abort, and none should leave a core file.
        setrlimit(Resource::Core, Rlimit { current: Some(0), ..getrlimit(Resource::Core) })?;

        report.out_of_memory.get_or_insert_default();
        let mut progress = Progress::new(sites.len());
        let mut tried = 0;
        self.attempt_all(&sites, |site, Attempt { records, hung }| {
            let reproduce = |call: &NewSite| match one_process && call.ordinal == site.ordinal {
                true => FailNew::Nth(call.ordinal),
                false => FailNew::At(call.site),
            };
            match failed_new(&records, collector, rerun, reproduce) {
                Some(failed) => {
                    let Report { findings, crashes, .. } = collector.report(&records);
                    report.add_failure(failed, findings, crashes, hung.then_some(self.time_limit));
                }
                None => report.out_of_memory.get_or_insert_default().not_reached += 1,
            }
            tried += 1;
            progress.show(tried, report.out_of_memory.as_ref().map_or(0, |test| test.harmful));
        })?;
        if tried < sites.len() {
            report
                .gaps
                .push(format!("interrupted: only {tried} of {} stacks were tried", sites.len()));
            report.blind = true;
        } else if sites.is_empty() {
            let is_hidden = collector
                .subjects(first_run)
                .iter()
                .any(|record| hides_operator_new(&record.process.executable));
            let cause = match (is_hidden, self.wanted.is_empty()) {
                (true, _) => "the program's operator new is out of reach",
                (false, true) => "operator new was never called",
                (false, false) => "no stack matches --fail-in",
            };
            report.gaps.push(format!("nothing was made to fail: {cause}"));
            report.blind |= is_hidden || !self.wanted.is_empty();
        }
        Ok(())
    }

    /// The first call from each stack that is to be tried.
    fn sites(&self, first_run: &[Record], collector: &mut Collector) -> Vec<NewSite> {
        let mut seen = HashSet::new();
        let mut sites = Vec::new();
        for record in collector.subjects(first_run) {
            sites.extend(calls(record).filter(|call| seen.insert(call.site)).filter(|call| {
                self.wanted.is_empty()
                    || collector
                        .stack(record, call.stack)
                        .iter()
                        .any(|frame| self.wanted.iter().any(|text| frame.mentions(text)))
            }));
        }
        sites
    }

    /// Runs the attempts in parallel and hands them over in order, so that reports can be compared.
    fn attempt_all(
        &self,
        sites: &[NewSite],
        mut take: impl FnMut(&NewSite, Attempt),
    ) -> Result<()> {
        let next = &AtomicUsize::new(0);
        let (sender, finished) = mpsc::sync_channel(self.jobs.min(sites.len()));
        thread::scope(|scope| {
            for sender in vec![sender; self.jobs.min(sites.len())] {
                scope.spawn(move || {
                    let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                    let attempts = numbers.map_while(|number| {
                        Some((number, self.attempt(sites.get(number)?).transpose()?))
                    });
                    attempts.map(|attempt| sender.send(attempt)).find(Result::is_err)
                });
            }
            let mut waiting = BTreeMap::new();
            let mut due = 0;
            for (number, attempt) in finished {
                waiting.insert(number, attempt?);
                while let Some(attempt) = waiting.remove(&due) {
                    take(&sites[due], attempt);
                    due += 1;
                }
            }
            // After an interruption, some wait for one that never finished.
            waiting.into_iter().for_each(|(number, attempt)| take(&sites[number], attempt));
            Ok(())
        })
    }

    /// `None` once the user has interrupted.
    fn attempt(&self, call: &NewSite) -> Result<Option<Attempt>> {
        let settings = Settings { fail_new: FailNew::At(call.site), ..self.settings };
        let mut run = CheckedRun::prepare(self.program, &settings)?;
        run.command
            .stdin(self.input.replay()?)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        let mut child = run.command.spawn()?;
        let group = Pid::from_child(&child);
        // Left unreaped, the child keeps its group's id from being reused before the kill.
        let has_ended = || {
            waitid(
                WaitId::Pid(group),
                WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
            )
        };
        // Counted in ticks, so that time spent suspended does not look like a hang.
        let mut waited = Duration::ZERO;
        while matches!(has_ended(), Ok(None))
            && waited < self.time_limit
            && !self.interrupted.load(Relaxed)
        {
            thread::sleep(TICK);
            waited += TICK;
        }
        let _ = kill_process_group(group, Signal::KILL);
        child.kill().and_then(|()| child.wait())?;
        let attempt =
            Attempt { records: run.directory.read_all()?, hung: waited >= self.time_limit };
        Ok(Some(attempt).filter(|_| !self.interrupted.load(Relaxed)))
    }
}

fn calls(record: &Record) -> impl Iterator<Item = NewSite> {
    record.entries(NEW_SITE).map(|(call, _)| call)
}
