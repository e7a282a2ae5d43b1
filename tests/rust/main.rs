//! Rust programs on `opnew::Global`, and Rust libraries beside `libopnew.a`.

mod consumer;

use std::fs;

use consumer::{ALONE, BESIDE_ARCHIVE, cargo};
use opnew_testkit::{Build, Link, Run, repo, scratch};

fn reports_one_busy_heap(run: Run) {
    let outcome = run.arg("work").succeeds();
    assert_eq!(outcome.stderr.matches("peak_bytes").count(), 1, "{outcome}");
    assert!(outcome.stat("allocations") > 10_000, "{outcome}");
}

#[test]
fn a_dependent_crate_gets_none_of_the_command_s_dependencies() {
    let tree = cargo("tree").args(["--edges=normal,build", "--prefix=none"]).succeeds().stdout;
    assert!(tree.contains("opnew-heap"), "{tree}");
    for unwanted in ["clap", "anyhow", "serde", "opnew-symbols", "opnew-check"] {
        assert!(!tree.contains(unwanted), "{tree}");
    }
}

#[test]
fn global_serves_a_program_alone() {
    assert_eq!(Run::new(&*ALONE).arg("work").succeeds().stderr, "");
    reports_one_busy_heap(Run::new(&*ALONE).env("OPNEW_STATS", "1"));
}

#[test]
fn past_the_limit_a_reservation_fails() {
    let reserve = Run::new(&*ALONE).arg("reserve");
    assert_eq!(reserve.succeeds().stdout, "true");
    assert_eq!(reserve.env("OPNEW_LIMIT", "4M").succeeds().stdout, "false");
}

#[test]
fn global_hands_over_to_a_preloaded_opnew() {
    for program in [&*ALONE, &*BESIDE_ARCHIVE] {
        reports_one_busy_heap(Run::under(["run", "--stats"], program));
        Run::under(["run"], program).arg("share").succeeds();
    }
}

#[test]
fn global_and_the_archive_share_one_heap() {
    reports_one_busy_heap(Run::new(&*BESIDE_ARCHIVE).env("OPNEW_STATS", "1"));
    Run::new(&*BESIDE_ARCHIVE).arg("share").succeeds();
}

#[test]
fn the_checker_sees_global_s_blocks() {
    Run::under(["check"], &*ALONE).arg("work").succeeds();
    Run::under(["check"], &*ALONE).arg("leak").exits(23).says("4,321 bytes").says("consumer.rs");
}

#[test]
fn the_profiler_sees_global_s_blocks() {
    let dir = scratch();
    Run::under(["profile", "-o", "profile"], &*ALONE).arg("work").dir(&dir).succeeds();
    Run::opnew(["report", "profile", "--json", "report.json"]).dir(&dir).succeeds();
    let report = fs::read(dir.path().join("report.json")).unwrap();
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
    assert!(report["allocations"].as_u64() > Some(10_000));
    assert!(report["sites"].to_string().contains("every_layout_is_kept"));
}

#[test]
fn the_archive_links_beside_another_rust_library() {
    let library = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("libstatic_library.a");
    let rustc = Run::new("rustc").args(["--edition=2024", "--crate-type=staticlib", "-o"]);
    rustc.arg(&library).arg(repo("tests/rust/programs/static_library.rs")).succeeds();
    let host = || Build::new("tests/rust/programs/host.cpp");
    for program in [
        host().link_flags([&library]).link(Link::Archive),
        host().link(Link::Archive).link_flags([&library]),
    ] {
        let outcome =
            Run::new(program.link_flags(["-ldl"]).compile()).env("OPNEW_STATS", "1").succeeds();
        assert!(
            outcome.stat("peak_bytes") > 1 << 20 && outcome.stat("throws_fast") == 1,
            "{outcome}"
        );
    }
}
