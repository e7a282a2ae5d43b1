//! One report for a whole process tree.

use crate::{FOUND, build, check_json, kinds, mistakes};
use opnew_testkit::{Run, Toolchain};

fn script(text: &str) -> Run {
    Run::new("/bin/sh").args(["-c", text]).arg(mistakes())
}

#[test]
fn a_hundred_processes_at_once_make_one_finding() {
    let (outcome, report) =
        check_json(&[], &script("for i in $(seq 100); do $0 twice leak & done; wait"));
    assert_eq!(kinds(&report), ["double-delete", "leak"], "{outcome}");
    assert_eq!(report["findings"][0]["count"], 100);
    assert_eq!(report["findings"][1]["bytes"], 4800);
}

#[test]
fn only_and_skip_choose_programs() {
    let folder = opnew_testkit::scratch();
    let other = folder.path().join("other-test");
    std::os::unix::fs::symlink(build(Toolchain::Gcc).compile(), &other).unwrap();
    let both = script("$0 twice; $1 invalid").arg(&other);
    assert_eq!(kinds(&check_json(&["--only", "other-*"], &both).1), ["invalid-delete"]);
    assert_eq!(kinds(&check_json(&["--skip", "other-test"], &both).1), ["double-delete"]);
    let (outcome, report) = check_json(&["--only", "typo"], &both);
    assert_eq!(outcome.says("left no process").status.code(), Some(2));
    assert_eq!(report["checked"], false);
}

#[test]
fn the_leaks_of_system_programs_are_counted_but_do_not_fail_the_run() {
    let compiles = script("$0; echo 'int x;' | g++ -x c++ -fsyntax-only -");
    let (outcome, report) = check_json(&[], &compiles);
    assert!(outcome.says("system programs (").status.success(), "{outcome}");
    assert!(report["system_leak_bytes"].as_u64() > Some(0));
    assert_eq!(check_json(&["--only", "g++"], &compiles).0.status.code(), Some(FOUND));
}

#[test]
fn a_process_that_outlives_the_program_is_waited_for_or_named() {
    assert_eq!(kinds(&check_json(&["--wait"], &script("$0 nap leak &")).1), ["leak"]);
    // It waits for a line from a pipe that nobody writes to, until the test has its report.
    let folder = opnew_testkit::scratch();
    let lingers = script("mkfifo pipe; $0 twice pause <>pipe >/dev/null 2>&1 &").dir(folder.path());
    let (outcome, report) = check_json(&[], &lingers);
    std::fs::write(folder.path().join("pipe"), "\n").unwrap();
    assert_eq!(kinds(&report), ["double-delete"]);
    outcome.says("is still running");
}
