//! The summary, pprof, merging, baselines, budgets and old files.

use crate::support::{Mark, Stored, case, json, list, number, report, source, sum};
use opnew_testkit::packages::require;
use opnew_testkit::{Build, Run, repo};
use std::fs;

#[test]
fn the_summary_fits_a_screen_and_blames_the_programs_own_lines() {
    let text =
        Stored::of(case("patterns.cpp", &["advice"])).report().arg("--top=4").succeeds().stdout;
    let grown =
        format!("patterns.cpp:{} in advice() [int]", Mark::new("patterns.cpp", "grown").line);
    assert!(text.contains(&grown) && text.contains("call reserve"), "{text}");
    assert!(
        text.lines().count() <= 50 && !text.contains("new_allocator") && !text.contains('\x1b'),
        "{text}"
    );
}

#[test]
fn pprof_reads_the_same_figures() {
    let go = require(&["go", "/usr/lib/go-1.19/bin/go"], "golang-go");
    let stored = Stored::of(case("patterns.cpp", &["advice"]));
    let (report, file) = (stored.json(), stored.render("pprof"));
    let pprof = |flags: &[&str]| {
        Run::new(&go).args(["tool", "pprof"]).args(flags).arg(&file).succeeds().stdout
    };
    for (index, field, unit) in [
        ("alloc_objects", "allocations", ""),
        ("alloc_space", "bytes_allocated", "B"),
        ("inuse_space", "live_bytes_at_exit", "B"),
        ("peak_space", "peak_bytes", "B"),
    ] {
        let top = pprof(&[
            "-top",
            if unit.is_empty() { "-unit=count" } else { "-unit=B" },
            "-sample_index",
            index,
        ]);
        assert!(top.contains(&format!("of {}{unit} total", report[field])), "{top}");
    }
    let lines = pprof(&["-top", "-lines", "-sample_index=alloc_objects", "-tagfocus=type=Message"]);
    let place = format!("patterns.cpp:{}", Mark::new("patterns.cpp", "churn").line);
    assert!(
        lines.lines().any(|line| line.trim_start().starts_with("40000 ") && line.contains(&place)),
        "{lines}"
    );
}

#[test]
fn merged_files_add_their_counts_and_keep_the_higher_peak() {
    let [counts, orders] =
        ["counts", "orders"].map(|name| Stored::of(case("patterns.cpp", &[name])));
    let merged = json(orders.report().arg(&counts.file).arg(&counts.file));
    let (one, other) = (counts.json(), orders.json());
    assert_eq!(
        merged["allocations"],
        2 * number(&one["allocations"]) + number(&other["allocations"])
    );
    assert_eq!(merged["allocations"], sum(list(&merged["phases"]), "allocations"));
    assert_eq!(merged["peak_bytes"], one["peak_bytes"]);
    assert_eq!(merged["peak_bytes"], sum(list(&merged["sites"]), "bytes_at_peak"));
    let site = Mark::new("patterns.cpp", "every size").site(&merged);
    assert_eq!((number(&site["allocations"]), sum(list(&site["sizes"]), "count")), (1200, 1200));
}

#[test]
fn a_baseline_matches_sites_across_a_rebuild() {
    let text = fs::read_to_string(source("processes.cpp")).unwrap();
    let profile = |text: &str, level: &str| {
        let include = format!("-I{}", source("").display());
        let program =
            Build::from_text("processes.cpp", text).flags([include.as_str(), level]).compile();
        Stored::of(Run::new(program).arg("family"))
    };
    let before = profile(&text, "-O1");
    let after = profile(
        &format!("\n\n\n{}", text.replace("allocate(1000, 1000)", "allocate(1000, 1500)")),
        "-O2",
    );
    let compare = after.report().arg("--baseline").arg(&before.file);
    let report = json(compare.clone());
    let changes: Vec<_> = list(&report["baseline"]["changes"])
        .iter()
        .filter(|change| change["place"].as_str().unwrap().contains("processes.cpp"))
        .collect();
    let [change] = changes[..] else { panic!("{changes:?}") };
    assert_eq!(
        number(&change["after"]["bytes_allocated"]) - number(&change["before"]["bytes_allocated"]),
        500_000
    );
    let summary = compare.succeeds().stdout;
    assert!(
        summary.lines().any(|line| line.contains("+488 KiB") && line.contains("in allocate(")),
        "{summary}"
    );
}

#[test]
fn a_budget_fails_only_above_the_peak() {
    let stored = Stored::of(case("processes.cpp", &["family"]));
    stored.report().args(["--max-peak", "3000000"]).succeeds();
    let written = stored.path("over.json");
    stored
        .report()
        .args(["--max-peak", "2999999", "--json"])
        .arg(&written)
        .exits(1)
        .says("by 1 byte");
    assert!(written.exists());
    stored.report().args(["--max-peak", "lots"]).exits(2);
}

#[test]
fn a_sampled_peak_is_judged_only_beyond_its_error() {
    let stored = Stored::new();
    stored.profiler(&["--sample", "16K"], case("processes.cpp", &["family"])).succeeds();
    let judged = |budget: u64| stored.report().args(["--max-peak", &budget.to_string()]);
    judged(500_000).exits(1);
    judged(number(&stored.json()["peak_bytes"])).exits(2).says("between");
    judged(6_000_000).succeeds();
}

#[test]
fn one_file_cannot_hold_two_outputs() {
    let stored = Stored::of(case("processes.cpp", &["family"]));
    let report = stored.report().args(["--json", "both", "--html", "./both"]);
    report.dir(&stored.folder).exits(2).says("two outputs");
}

/// The program that made this file no longer exists anywhere. Never replace the file: add another.
#[test]
fn a_version_1_profile_still_opens() {
    let report = json(report(&repo("tests/profile/fixtures/version-1.opnew")));
    let figures = ["allocations", "bytes_allocated", "peak_bytes", "live_bytes_at_exit"]
        .map(|field| number(&report[field]));
    assert_eq!(figures, [1090, 221_917, 86_704, 145_564]);
    let mesh = list(&report["sites"]).iter().find(|site| site["type"] == "geo::Mesh<3>").unwrap();
    assert_eq!(
        [&mesh["order"], &mesh["stack"][0]["function"], &mesh["stack"][0]["file"]],
        ["fifo", "types()", "objects.cpp"]
    );
    assert_eq!(
        [&report["throws"][0]["count"], &report["throws"][0]["catches"][1]["count"]],
        [75, 75]
    );
}
