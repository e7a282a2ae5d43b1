//! Correct programs get no finding, in any mode.

use opnew_testkit::{Build, Run, Toolchain};

use crate::checked::check;
use crate::corpus::program;
use crate::variants;

fn correct_program() -> Build {
    program(&["correct"])
}

#[test]
fn no_correct_case_is_accused() {
    for (index, program) in variants(correct_program).iter().enumerate() {
        let guard = ["--guard", "--guard=before"][index % 2];
        for case in Run::new(program).succeeds().stdout.lines() {
            let checked = check(&[], program, &[case]);
            checked.is_clean();
            assert_eq!(checked.json["warnings"], serde_json::json!([]), "{checked}");
            if index < 2 {
                check(&[guard], program, &[case]).is_clean();
            }
        }
    }
}

#[test]
fn replaced_operators_are_no_mismatch_and_their_blocks_are_still_checked() {
    let replacements = [&["-DOWN_NEW"][..], &["-DOWN_DELETE"], &["-DOWN_NEW", "-DOWN_DELETE"]];
    for toolchain in Toolchain::RUNTIMES {
        for flags in replacements {
            let build = Build::new("tests/check/programs/replaced.cpp").toolchain(toolchain);
            let program = build.flags(["-O2", "-fsized-deallocation"]).flags(flags).compile();
            let checked = check(&[], &program, &[]);
            checked.is_clean();
            assert!(checked.json["warnings"].to_string().contains("operator"), "{checked}");
            check(&[], &program, &["overrun"]).only("overrun");
        }
    }
}

#[test]
fn sixty_four_threads_are_counted_exactly() {
    let program = program(&["scale"]).compile();
    let allocations = |turns| {
        let checked = check(&[], &program, &["threads_swap_blocks", "64", turns]);
        checked.is_clean();
        checked.json["totals"]["allocations"].as_u64().unwrap()
    };
    assert_eq!(allocations("20000") - allocations("0"), 64 * 20_000);
}

#[test]
fn threads_are_found_in_a_pid_namespace_that_shows_the_outer_proc() {
    let flags = ["--user", "--map-root-user", "--pid", "--fork"];
    if !Run::new("unshare").args(flags).arg("true").output().status.success() {
        return eprintln!("skipped: this machine allows no namespaces");
    }
    let program = correct_program().compile();
    let case = [program.to_str().unwrap(), "stack_of_thread_that_blocks_signals"];
    let words = [&flags[..], &case].concat();
    check(&[], "unshare".as_ref(), &words).is_clean();
}

#[test]
fn the_scan_does_not_trip_over_its_own_memory() {
    check(&[], &Build::new("tests/check/programs/holes.c").compile(), &[]).is_clean();
}

#[test]
fn a_long_list_is_scanned_without_recursion() {
    let program = program(&["scale"]).compile();
    assert_eq!(
        check(&[], &program, &["live_list_and_one_leak", "2000000"]).only("leak")["bytes"],
        99
    );
    assert_eq!(check(&[], &program, &["lost_list", "2000000"]).only("leak")["bytes"], 32_000_000);
}

#[test]
fn a_program_at_its_limits_is_not_harmed_or_accused() {
    let program = program(&["scale"]).compile();
    check(&[], &program, &["throws_with_no_addresses_left"]).is_clean();
    let checked = check(&[], &program, &["no_signal_can_be_queued"]);
    checked.is_clean();
    checked.outcome.says("a thread did not stop");
}

#[test]
fn a_block_that_changes_in_small_steps_seldom_moves() {
    check(&[], &program(&["scale"]).compile(), &["realloc_byte_by_byte"]).is_clean();
}
