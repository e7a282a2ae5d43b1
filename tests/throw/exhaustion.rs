//! The emergency reserve.

use crate::compare::{build, counted};
use opnew_testkit::{Link, Run, Toolchain, sandbox};

const THREE_ROUNDS: &str = "10000 live\n10000 live\n10000 live\n";

/// Each way to run out: opnew's own limit, and the kernel's, under which no cache can grow either.
fn starved(program: Run) -> [Run; 2] {
    let program = counted(&program);
    [
        program.clone().env("OPNEW_LIMIT", "8M"),
        program.wrapped_in(&sandbox::after("ulimit -v 100000")),
    ]
}

fn every_host() -> impl Iterator<Item = Run> {
    Toolchain::RUNTIMES.into_iter().flat_map(|toolchain| {
        let program = build("exhaustion.cpp", toolchain);
        let preloaded = Run::new(program.compile()).preloaded();
        [preloaded, Run::new(program.link(Link::FullyStatic).compile())]
            .into_iter()
            .flat_map(starved)
    })
}

#[test]
fn ten_thousand_exceptions_are_live_at_once_and_then_again() {
    for host in every_host() {
        let outcome = host.arg("ten_thousand_live_and_then_again").succeeds();
        assert_eq!(outcome.stdout, THREE_ROUNDS);
        assert!(outcome.stat("exceptions_from_reserve") >= 30_000, "{outcome}");
        assert_eq!(outcome.stat("throws_fallback"), 0);
    }
}

#[test]
fn the_stock_runtimes_cannot_do_that() {
    for toolchain in Toolchain::RUNTIMES {
        let program = Run::new(build("exhaustion.cpp", toolchain).compile());
        let [_, starved] = starved(program.arg("ten_thousand_live_and_then_again"));
        assert!(starved.exits(3).stdout.starts_with("terminate"));
    }
}

#[test]
fn large_objects_fit_too() {
    for host in every_host() {
        let outcome = host.arg("large_objects").succeeds();
        assert_eq!((&*outcome.stdout, outcome.stat("exceptions_from_reserve")), ("large\n", 1000));
    }
}

#[test]
fn past_the_reserve_the_runtime_terminates_as_it_would_have() {
    for host in every_host() {
        assert!(host.arg("past_the_reserve").exits(3).stdout.starts_with("terminate"));
    }
}

#[test]
fn the_reserve_is_untouched_while_the_heap_serves() {
    let program = Run::new(build("exhaustion.cpp", Toolchain::Gcc).compile()).preloaded();
    let report = program.arg("footprint").succeeds().stdout;
    let bytes: Vec<usize> = report.split(' ').flat_map(str::parse).collect();
    assert!(bytes[0] > 1_600_000 && (1..100_000).contains(&bytes[1]), "{report}");
}

#[test]
fn a_throw_from_a_new_site_takes_little_stack() {
    let program = Run::new(build("stack_use.cpp", Toolchain::Gcc).compile()).preloaded();
    let bytes: usize = program.succeeds().stdout.parse().unwrap();
    assert!(bytes < 5000, "{bytes}");
}
