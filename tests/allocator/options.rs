//! The options of `opnew run`, and the variables that stand for them.

use crate::host::{Host, cases_in};
use opnew_testkit::Run;

/// The case under `opnew run FLAGS`, and preloaded and linked with the equivalent variable.
fn with_option(flags: &[&str], (variable, value): (&str, &str), case: &str) -> Vec<Run> {
    let program = cases_in("options.cpp");
    let mut runs = vec![Run::under(["run"].iter().chain(flags), program.compile())];
    for host in [Host::PRELOADED, Host::LINKED, Host::FULLY_STATIC] {
        runs.push(host.run(program.clone()).env(variable, value));
    }
    runs.into_iter().map(|run| run.arg(case)).collect()
}

fn without_options(case: &str) -> Run {
    Run::under(["run"], cases_in("options.cpp").compile()).arg(case)
}

#[test]
fn zero_on_free_leaves_none_of_the_program_s_bytes() {
    let case = "released_memory_holds_no_secret";
    without_options(case).exits(1).says("!secret_remains");
    for run in with_option(&["--zero-on-free"], ("OPNEW_ZERO_ON_FREE", "1"), case) {
        run.succeeds();
    }
}

#[test]
fn past_the_limit_allocation_fails_as_if_memory_had_run_out() {
    for size in ["16M", "16MiB", "16384K", "16777216", "0.015625G"] {
        for run in with_option(
            &["--limit", size],
            ("OPNEW_LIMIT", size),
            "a_limit_of_16_mib_holds_and_recovers",
        ) {
            run.succeeds();
        }
    }
}

#[test]
fn stats_count_every_allocation_and_the_peak() {
    let runs = |case| with_option(&["--stats"], ("OPNEW_STATS", "1"), case);
    let busy_runs = runs("a_thousand_blocks_of_a_thousand_bytes_are_allocated_twice");
    for (idle, busy) in runs("nothing_is_allocated").iter().zip(busy_runs) {
        let (idle, busy) = (idle.succeeds(), busy.succeeds());
        assert_eq!(busy.stat("allocations") - idle.stat("allocations"), 2000);
        assert!(
            (999_000..1_030_000).contains(&(busy.stat("peak_bytes") - idle.stat("peak_bytes"))),
            "{busy}"
        );
        assert_eq!(busy.stat("throws_fast") + busy.stat("throws_fallback"), 0);
    }
}

#[test]
fn stats_survive_a_program_that_closes_standard_error() {
    assert!(Run::under(["run", "--stats"], "ls").succeeds().stat("allocations") > 0);
}

#[test]
fn stats_leave_a_script_its_usual_descriptor() {
    let script = "exec 200>&1; echo data >&200";
    assert_eq!(
        Run::under(["run", "--stats"], "bash").args(["-c", script]).succeeds().stdout,
        "data\n"
    );
}

#[test]
fn a_refused_request_is_no_part_of_the_peak() {
    let case = "huge_requests_are_refused_while_a_thread_allocates";
    for run in with_option(&["--stats"], ("OPNEW_STATS", "1"), case) {
        assert!(run.succeeds().stat("peak_bytes") < 1 << 20);
    }
}

#[test]
fn stats_do_not_hold_a_daemon_s_pipe_open() {
    let case = "a_daemon_keeps_no_copy_of_standard_error";
    for run in with_option(&["--stats"], ("OPNEW_STATS", "1"), case) {
        run.succeeds();
    }
}

#[test]
fn without_options_opnew_is_silent() {
    assert_eq!(without_options("nothing_is_allocated").succeeds().stderr, "");
}

#[test]
fn a_bad_variable_is_named() {
    let run = Host::PRELOADED.run(cases_in("options.cpp")).arg("nothing_is_allocated");
    run.env("OPNEW_LIMIT", "plenty").output().says("OPNEW_LIMIT");
}
