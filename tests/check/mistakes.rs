//! Each buggy case gives one finding, of the right kind and size and with the right lines.

use std::path::Path;

use opnew_testkit::Run;

use crate::checked::{Checked, check, marked_line};
use crate::corpus::{MISTAKES, Mistake, Needs, buggy_program, program};
use crate::variants;

fn expect_finding(mistake: &Mistake, flags: &[&str], program: &Path) -> Checked {
    let checked = check(flags, program, &[mistake.case]);
    let finding = checked.only(mistake.kind);
    assert!(mistake.bytes.is_none_or(|bytes| finding["bytes"] == bytes), "{checked}");
    assert!(!checked.outcome.stderr.contains("unmet at line"), "{checked}");
    checked.passes_mark(&finding["allocated"], mistake.case, "@allocated");
    checked.passes_mark(&finding["freed"], mistake.case, "@freed");
    checked
}

fn needing(needs: impl Fn(Needs) -> bool) -> impl Iterator<Item = &'static Mistake> {
    MISTAKES.iter().filter(move |mistake| needs(mistake.needs))
}

#[test]
fn the_table_names_every_case() {
    let listing = Run::new(&variants(buggy_program)[0]).succeeds().stdout;
    let mut cases: Vec<_> = listing.lines().collect();
    let mut named: Vec<_> = MISTAKES.iter().map(|mistake| mistake.case).collect();
    cases.sort_unstable();
    named.sort_unstable();
    assert_eq!(cases, named);
}

#[test]
fn every_mistake_is_found_where_it_is() {
    for program in variants(buggy_program) {
        for mistake in needing(|needs| needs != Needs::Recompiling) {
            let checked = expect_finding(mistake, mistake.needs.flags(), &program);
            checked.passes_mark(&checked.findings()[0]["stack"], mistake.case, "@stack");
        }
    }
}

#[test]
fn guards_lose_none_of_the_usual_findings() {
    let program = &variants(buggy_program)[1];
    for mistake in needing(|needs| needs == Needs::Nothing) {
        expect_finding(mistake, &["--guard"], program);
    }
}

#[test]
fn the_printed_rerun_catches_the_write_itself() {
    for program in variants(buggy_program) {
        for mistake in
            MISTAKES.iter().filter(|mistake| marked_line(mistake.case, "@guilty").is_some())
        {
            let first = check(&[], &program, &[mistake.case]);
            let (_, command) = first
                .outcome
                .stderr
                .split_once("opnew check --")
                .unwrap_or_else(|| panic!("{first}"));
            let flags = format!("--{}", command.split_once(" -- ").unwrap().0);
            let rerun = expect_finding(mistake, &flags.split(' ').collect::<Vec<_>>(), &program);
            rerun.passes_mark(&rerun.findings()[0]["stack"], mistake.case, "@guilty");
        }
    }
}

#[test]
fn a_busy_large_block_is_reused_and_still_watched() {
    let checked =
        check(&[], &program(&["scale"]).compile(), &["write_after_free_of_busy_large_block"]);
    // Only poison is found after the fact: a fence would have caught the write itself.
    assert!(
        checked.only("use-after-free")["help"].to_string().contains("--guard-site"),
        "{checked}"
    );
    assert!(!checked.outcome.stderr.contains("unmet at line"), "{checked}");
}

#[test]
fn one_stray_byte_is_found_at_every_size() {
    let program = program(&["scale"]).compile();
    for flags in [&[][..], &["--guard"], &["--guard=before"]] {
        for (place, kind) in
            [("after", "overrun"), ("before", "underrun"), ("freed", "use-after-free")]
        {
            let checked = check(flags, &program, &["one_byte_at_every_size", place]);
            assert!(checked.findings().iter().all(|finding| finding["kind"] == kind), "{checked}");
            let count: u64 =
                checked.findings().iter().map(|finding| finding["count"].as_u64().unwrap()).sum();
            assert_eq!(count, 1000, "{checked}");
        }
    }
}

#[test]
fn causes_are_named_where_they_are_known() {
    let said = [
        ("cookie_then_delete", "3 "),
        ("delete_through_base", "virtual destructor"),
        ("shared_ptr_cycle", "shared_ptr cycle"),
        ("shared_ptr_to_itself", "shared_ptr cycle"),
        ("shared_ptr_cycle_without_make_shared", "Peer -> "),
        ("constructor_throws", "constructor"),
        ("destructor_throws", "destructor"),
    ];
    for program in variants(buggy_program) {
        let message = |case| {
            let finding = &check(&[], &program, &[case]).json["findings"][0];
            format!("{} {}", finding["message"], finding["help"])
        };
        for (case, words) in said {
            assert!(message(case).contains(words), "{case}: {}", message(case));
        }
        for case in ["leak_parent_of_shared_child", "leak_owner_of_weak_back_link"] {
            assert!(!message(case).contains("shared_ptr cycle"), "{case}");
        }
    }
}

#[test]
fn delete_array_on_a_single_object_is_one_finding_behind_a_guard() {
    check(&["--guard=before"], &variants(buggy_program)[0], &["object_then_delete_array"])
        .only("mismatched-delete");
}

#[test]
fn a_runaway_write_is_one_finding_and_ends_in_its_own_mapping() {
    let program = program(&["scale"]).compile();
    for flags in [&[][..], &["--guard"]] {
        for size in ["40", "5000", "400000"] {
            let checked = check(flags, &program, &["runaway_write", size]);
            assert_eq!(checked.only("overrun")["bytes"].to_string(), size, "{checked}");
            checked.passes_mark(&checked.json["crashes"][0]["stack"], "runaway_write", "@stack");
        }
    }
}

#[test]
fn two_threads_that_release_one_block_are_always_caught() {
    let checked = check(&[], &program(&["scale"]).flags(["-O2"]).compile(), &["racing_releases"]);
    assert!(
        checked.findings().iter().all(|finding| finding["kind"] == "double-delete"),
        "{checked}"
    );
    let count: u64 =
        checked.findings().iter().map(|finding| finding["count"].as_u64().unwrap()).sum();
    assert_eq!(count, 5000, "{checked}");
}

#[test]
fn no_rerun_is_offered_for_a_write_into_the_padding_of_an_aligned_block() {
    let checked = check(&[], &program(&["scale"]).compile(), &["write_into_padding"]);
    assert!(!checked.only("overrun")["help"].to_string().contains("--guard-site"), "{checked}");
}

#[test]
fn a_stack_that_ends_in_library_code_asks_for_more_depth() {
    let note = |flags| {
        check(flags, &variants(buggy_program)[0], &["write_before_vector"])
            .outcome
            .stderr
            .contains("raise --depth")
    };
    assert!(note(&["--depth", "3"]) && !note(&[]));
}
