//! Out-of-memory testing: makes `operator new` fail, and sorts out what follows.

mod campaign;
mod input;
mod progress;

pub use campaign::Campaign;
pub use input::Input;

use super::arguments::fail_new_flag;
use opnew_findings::{Collector, FailedNew, Report, Rerun};
use opnew_format::check::{FAILED_NEW, FailNew, Guard, NewSite};
use opnew_reader::Record;
use std::sync::Arc;

/// Adds to the report of a run with `--fail-new N` which allocation failed, and what came of it.
pub fn note_single(
    records: &[Record],
    collector: &mut Collector,
    rerun: &Rerun,
    report: &mut Report,
) {
    let fail_new = collector.settings.fail_new;
    if fail_new == FailNew::Never {
        return;
    }
    let Some(failed) = failed_new(records, collector, rerun, |_| fail_new) else {
        report.out_of_memory.get_or_insert_default().not_reached += 1;
        return;
    };
    let (findings, crashes) =
        (std::mem::take(&mut report.findings), std::mem::take(&mut report.crashes));
    report.add_failure(failed, findings, crashes, None);
}

/// The call that failed in a run. `reproduce` says how to ask for the same call again.
fn failed_new(
    records: &[Record],
    collector: &mut Collector,
    rerun: &Rerun,
    reproduce: impl FnOnce(&NewSite) -> FailNew,
) -> Option<Arc<FailedNew>> {
    let (record, (call, _)) = collector
        .subjects(records)
        .into_iter()
        .find_map(|record| Some((record, record.entries::<NewSite>(FAILED_NEW).next()?)))?;
    let guard = match rerun.guard {
        Guard::Off => "",
        Guard::After => "--guard ",
        Guard::Before => "--guard=before ",
    };
    let command = rerun.command(&format!("{guard}{}", fail_new_flag(reproduce(&call))?));
    Some(Arc::new(FailedNew {
        size: call.size,
        stack: collector.stack(record, call.stack),
        command,
    }))
}
