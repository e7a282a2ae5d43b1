//! Memory over time, and under the machine's limits.

use crate::host::{Host, cases_in, every_case_passes, source};
use opnew_testkit::{Build, Run, sandbox};

#[test]
fn memory_is_reused_and_returned() {
    every_case_passes(&Host::PRELOADED.run(cases_in("over_time.c")));
}

#[test]
fn limits_and_settings_of_the_machine() {
    every_case_passes(&Host::PRELOADED.run(cases_in("confined.c")));
}

#[test]
fn a_program_starts_under_small_limits() {
    for limit in ["ulimit -v 150000", "ulimit -d 100000", "ulimit -s 64"] {
        let shell = sandbox::after(limit);
        every_case_passes(&Host::PRELOADED.run(cases_in("plain.c")).wrapped_in(&shell));
    }
}

fn filtered(rule: &str) -> Run {
    Run::new(Build::new(source("filtered.c")).compile()).arg(rule)
}

#[test]
fn a_service_that_may_not_call_mincore_lives_and_stays_as_small() {
    let program = Host::PRELOADED.run(cases_in("over_time.c"));
    every_case_passes(&program.wrapped_in(&filtered("kill-at-mincore")));
}

#[test]
fn calloc_is_zero_where_advice_is_ignored() {
    let program = Host::PRELOADED.run(cases_in("confined.c")).arg("calloc_is_zero_after_a_purge");
    program.wrapped_in(&filtered("ignore-madvise")).succeeds();
}

#[test]
fn soak() {
    let program = Host::PRELOADED.run(cases_in("soak.c"));
    every_case_passes(&program);
    every_case_passes(&program.env("OPNEW_ZERO_ON_FREE", "1").env("OPNEW_LIMIT", "1G"));
}
