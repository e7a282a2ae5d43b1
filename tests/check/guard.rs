//! Guard pages on big heaps, busy ones and old kernels.

use opnew_testkit::{Build, Run};

use crate::checked::{check, check_within};
use crate::corpus::{buggy_program, program};

#[test]
fn more_blocks_are_guarded_than_a_process_may_have_mappings() {
    let case = "read_past_newest_of_many";
    let checked = check(&["--guard"], &program(&["scale"]).compile(), &[case, "150000"]);
    if checked.json["warnings"].to_string().contains("max_map_count") {
        return eprintln!("skipped: this kernel has no guard regions");
    }
    checked.passes_mark(&checked.only("overrun")["stack"], case, "@stack");
}

#[test]
fn a_new_site_is_fenced_after_a_busy_one_is_sampled() {
    let case = "read_after_delete_after_churn";
    let checked = check(&["--guard"], &program(&["scale"]).compile(), &[case]);
    checked.passes_mark(&checked.only("use-after-free")["stack"], case, "@stack");
    checked.outcome.says("--guard-all");
}

#[test]
fn guards_work_before_the_checker_has_been_initialised() {
    let library = Build::new("tests/check/programs/early.cpp").shared().compile();
    let program =
        program(&[]).link_flags(["-Wl,--no-as-needed".as_ref(), library.as_os_str()]).compile();
    let checked = check(&["--guard"], &program, &[]);
    assert!(
        checked.only("use-after-free")["stack"][0]["file"].to_string().contains("early.cpp"),
        "{checked}"
    );
}

#[test]
fn an_old_kernel_gives_the_same_verdicts() {
    let scale = program(&["scale"]).compile();
    let old_kernel = Run::new(&scale).arg("without_guard_regions");
    let check = |guard, program, case| check_within(Some(&old_kernel), &[guard], program, &[case]);
    let (correct, buggy) =
        (program(&["correct"]).compile(), buggy_program().flags(["-O2"]).compile());
    check("--guard=before", &correct, "protected_blocks").is_clean();
    // Each block ends where a mapping starts, and the scan's own list of those must be no root.
    (0..30).for_each(|_| _ = check("--guard", &buggy, "leak_ring").only("leak"));
    let late = check("--guard", &buggy, "free_twice_much_later");
    late.passes_mark(
        &late.only("double-delete")["allocated"],
        "free_twice_much_later",
        "@allocated",
    );
    let resized = check("--guard", &buggy, "write_to_a_busy_buffer");
    assert!(!resized.outcome.stderr.contains("max_map_count"), "{resized}");
    let churned = check("--guard", &scale, "read_after_delete_after_churn");
    churned.outcome.says("100% of the blocks");
}

#[test]
fn an_old_kernel_guards_what_it_can_and_says_how_much() {
    let scale = program(&["scale"]).compile();
    let old_kernel = Run::new(&scale).arg("without_guard_regions");
    let buggy = buggy_program().flags(["-O2"]).compile();
    check_within(Some(&old_kernel), &["--guard"], &buggy, &["read_after_delete"])
        .only("use-after-free");
    check_within(Some(&old_kernel), &["--guard=before"], &buggy, &["read_before"]).only("underrun");

    let limit: u64 =
        std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap().trim().parse().unwrap();
    let blocks = limit.min(100_000).to_string();
    let checked = check_within(
        Some(&old_kernel),
        &["--guard"],
        &scale,
        &["read_past_late_site_after_many", &blocks],
    );
    checked.only("overrun");
    assert_eq!(
        checked.outcome.stderr.contains("max_map_count"),
        limit * 3 / 8 * 7 / 8 < 100_000,
        "{checked}"
    );
}
