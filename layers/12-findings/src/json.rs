//! The report for scripts.

use std::io::{self, Write};

use opnew_symbols::Stack;
use serde::Serialize;

use crate::report::Totals;
use crate::words::signal_name;
use crate::{Explainer, FailedNew, Report};

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    findings: Vec<FindingEntry<'a>>,
    crashes: Vec<CrashEntry<'a>>,
    checked: bool,
    warnings: &'a [String],
    suppressed: usize,
    system_leak_bytes: u64,
    totals: &'a Totals,
    #[serde(skip_serializing_if = "Option::is_none")]
    fail_new: Option<FailNewEntry<'a>>,
}

#[derive(Serialize)]
struct FindingEntry<'a> {
    kind: &'static str,
    pid: u32,
    count: u64,
    bytes: u64,
    message: String,
    stack: &'a Stack,
    allocated: Option<&'a Stack>,
    freed: Option<&'a Stack>,
    program: String,
    help: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_new: Option<&'a FailedNew>,
}

#[derive(Serialize)]
struct CrashEntry<'a> {
    signal: String,
    pid: u32,
    count: u64,
    message: String,
    stack: &'a Stack,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_new: Option<&'a FailedNew>,
}

#[derive(Serialize)]
struct FailNewEntry<'a> {
    failures: u64,
    harmful: u64,
    not_reached: u64,
    uncaught: Vec<&'a FailedNew>,
    hangs: Vec<&'a FailedNew>,
}

pub fn write_json(mut out: impl Write, report: &Report, explainer: &Explainer) -> io::Result<()> {
    let findings = report.findings.iter().map(|finding| {
        let explanation = explainer.explain(finding);
        FindingEntry {
            kind: finding.kind().name(),
            pid: finding.process.pid,
            count: finding.count,
            bytes: finding.bytes(),
            message: explanation.message(),
            stack: &finding.stack,
            allocated: finding.allocated.as_ref(),
            freed: finding.freed.as_ref(),
            program: finding.process.executable.to_string_lossy().into_owned(),
            help: explanation.help,
            failed_new: finding.failed_new.as_deref(),
        }
    });
    let crashes = report.crashes.iter().map(|crash| CrashEntry {
        signal: signal_name(crash.facts.signal),
        pid: crash.process.pid,
        count: crash.count,
        message: explainer.explain_crash(crash).message(),
        stack: &crash.stack,
        failed_new: crash.failed_new.as_deref(),
    });
    let document = Document {
        version: VERSION,
        findings: findings.collect(),
        crashes: crashes.collect(),
        checked: !report.blind && report.totals.allocations > 0,
        warnings: &report.gaps,
        suppressed: report.suppressed.len(),
        system_leak_bytes: report.excused.bytes,
        totals: &report.totals,
        fail_new: report.out_of_memory.as_ref().map(|test| FailNewEntry {
            failures: test.failures,
            harmful: test.harmful,
            not_reached: test.not_reached,
            uncaught: test.uncaught.iter().map(|failed| &**failed).collect(),
            hangs: test.hangs.iter().map(|(failed, _)| &**failed).collect(),
        }),
    };
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)?;
    out.flush()
}
