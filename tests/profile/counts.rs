//! Exact counts, the peak, and estimates from samples.

use crate::support::{Mark, Stored, build, case, list, number, sum};
use opnew_testkit::packages::require;
use opnew_testkit::{Run, Toolchain};
use serde_json::{Value, json};

fn site<'a>(report: &'a Value, name: &str) -> &'a Value {
    Mark::new("patterns.cpp", name).site(report)
}

#[test]
fn every_site_has_its_exact_figures() {
    for toolchain in Toolchain::RUNTIMES {
        let program = build("patterns.cpp").toolchain(toolchain).flags(["-O2"]).compile();
        let report = Stored::of(Run::new(program).arg("counts")).json();
        let figures = |name| {
            ["allocations", "bytes_allocated", "bytes_at_peak", "live_bytes_at_exit"]
                .map(|field| number(&site(&report, name)[field]))
        };
        assert_eq!(figures("before"), [100, 100_000, 0, 0]);
        assert_eq!(figures("peak"), [300, 3_000_000, 3_000_000, 0]);
        assert_eq!(figures("after"), [7, 231, 0, 231]);
        assert_eq!(figures("every size"), [600, 599 * 300, 0, 0]);
        assert_eq!(figures("aligned"), [1, 1 << 20, 0, 0]);
        assert_eq!(figures("not resized"), [1, 5, 0, 5]);

        let sites = list(&report["sites"]);
        for (total, field) in [
            ("allocations", "allocations"),
            ("peak_bytes", "bytes_at_peak"),
            ("live_bytes_at_exit", "live_bytes_at_exit"),
        ] {
            assert_eq!(report[total], sum(sites, field));
        }
        assert_eq!(report["version"], 1);
        assert_eq!(
            list(&report["timeline"]).iter().map(|point| number(&point["highest_bytes"])).max(),
            report["peak_bytes"].as_u64()
        );
        let sizes = &site(&report, "every size")["sizes"];
        assert_eq!(
            (&sizes[0], &sizes[7]),
            (&json!({"up_to_bytes": 8, "count": 9}), &json!({"up_to_bytes": 1024, "count": 87}))
        );
        let stack = list(&site(&report, "peak")["stack"]);
        assert_eq!(
            (&stack[0]["function"], &stack[stack.len() - 1]["function"]),
            (&json!("counts()"), &json!("main"))
        );
    }
}

#[test]
fn totals_agree_with_dhat() {
    let dhat = Run::new(require(&["valgrind"], "valgrind"))
        .args(["--tool=dhat", "--dhat-out-file=/dev/null"]);
    for run in [case("patterns.cpp", &["advice"]), case("objects.cpp", &["types"])] {
        let summary = run.clone().wrapped_in(&dhat).succeeds().stderr.replace(',', "");
        let report = Stored::of(run).json();
        let total = format!(
            "Total:     {} bytes in {} blocks",
            report["bytes_allocated"], report["allocations"]
        );
        let peak = format!("At t-gmax: {} bytes", report["peak_bytes"]);
        assert!(summary.contains(&total) && summary.contains(&peak), "{total}\n{peak}\n{summary}");
    }
}

#[test]
fn threads_lose_no_count() {
    let report = Stored::of(case("patterns.cpp", &["threads"])).json();
    let site = site(&report, "shared");
    assert_eq!([&site["allocations"], &site["live_bytes_at_exit"]], [400_000, 32_000]);
    // Joining a thread frees a little, so the peak may come before the last has all its blocks.
    assert!((28_000..=32_000).contains(&number(&site["bytes_at_peak"])), "{site}");
    assert_eq!(report["peak_bytes"], sum(list(&report["sites"]), "bytes_at_peak"));
}

#[test]
fn samples_estimate_small_and_large_blocks_alike() {
    let stored = Stored::new();
    stored
        .profiler(&["--sample", "8K"], case("patterns.cpp", &["rhythm"]))
        .succeeds()
        .says("about");
    let report = stored.json();
    assert_eq!(report["sample_bytes"], 8192);
    // The rarest site gets 3,000 samples, so a tenth is more than five standard deviations.
    for (name, blocks, size) in [("tiny", 1e6, 24.0), ("medium", 1e6, 1000.0), ("large", 1e3, 1e5)]
    {
        for (field, truth) in [("allocations", blocks), ("bytes_allocated", blocks * size)] {
            let estimate = number(&site(&report, name)[field]) as f64;
            assert!((estimate / truth - 1.0).abs() < 0.1, "{name} {field}: {estimate}");
        }
    }
    assert_eq!(site(&report, "tiny")["live_bytes_at_exit"], 0);
    assert!(number(&report["peak_bytes"]).abs_diff(100_000_000) < 1_000_000);
    // Exact figures would mean that no block was skipped.
    assert_ne!(
        [&site(&report, "tiny")["allocations"], &site(&report, "medium")["allocations"]],
        [1_000_000; 2]
    );
}

#[test]
fn a_longer_run_takes_no_larger_file() {
    let size = |rounds| Stored::of(case("patterns.cpp", &["repeat", rounds])).file_size();
    let (short, long) = (size("1000"), size("10000000"));
    assert!(short < long && long < 100_000, "{short} and {long} bytes");
}

#[test]
fn endless_stacks_are_cut_short_and_still_counted() {
    let stored = Stored::of(case("patterns.cpp", &["stacks", "19"]));
    let text = stored.report().succeeds().stdout;
    assert!(text.contains("524,288") && text.contains("keep only their innermost calls"), "{text}");
    assert!(stored.file_size() < 12 << 20);
}

#[test]
fn depth_limits_the_calls_that_are_kept() {
    let stored = Stored::new();
    stored.profiler(&["--depth", "4"], case("patterns.cpp", &["stacks", "10"])).succeeds();
    let report = stored.json();
    let deepest = list(&report["sites"]).iter().map(|site| list(&site["stack"]).len()).max();
    assert!(matches!(deepest, Some(4..=6)), "{deepest:?}");
}
