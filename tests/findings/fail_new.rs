//! Out-of-memory testing.

use crate::{FOUND, check_json, kinds, line_of, pasted};
use opnew_testkit::{Build, Run, Toolchain};
use serde_json::json;

const SOURCE: &str = "tests/findings/programs/out_of_memory.cpp";
const EACH: [&str; 2] = ["--fail-new", "each"];

fn program(toolchain: Toolchain) -> Run {
    Run::new(Build::new(SOURCE).toolchain(toolchain).flags(["-O0"]).compile())
}

#[test]
fn the_nth_new_fails() {
    let run = |ordinal| check_json(&["--fail-new", ordinal], &program(Toolchain::Gcc).arg("leak"));
    let (first, _) = run("1");
    assert_eq!((first.status.code(), &*first.stdout), (Some(0), "caught\n"));
    let (second, report) = run("2");
    second.says("an exception left the constructor of `Pair`").says("fails after the first");
    assert_eq!(
        report["findings"][0]["allocated"][0]["line"],
        line_of(SOURCE, "lost when the next fails")
    );
    assert_eq!(run("3").0.says("never got to the new").stdout, "");
}

#[test]
fn each_sorts_the_outcomes_and_every_command_reproduces_its_own() {
    for toolchain in Toolchain::RUNTIMES {
        let steps = program(toolchain).args(["uncaught", "safe", "leak", "twice", "crash"]);
        let (outcome, report) = check_json(&EACH, &steps);
        assert_eq!(
            (outcome.status.code(), kinds(&report)),
            (Some(FOUND), vec!["leak", "double-delete"]),
            "{outcome}"
        );
        outcome.says("7 failures of new: 3 handled, 1 uncaught, 3 did harm");
        for (failed, sign) in [
            (&report["findings"][0]["failed_new"], "error[leak]"),
            (&report["findings"][1]["failed_new"], "error[double-delete]"),
            (&report["crashes"][0]["failed_new"], "SIGSEGV"),
            (&report["fail_new"]["uncaught"][0], "uncaught std::bad_alloc"),
        ] {
            let command = failed["command"].as_str().unwrap();
            outcome.says(command);
            pasted(command).output().says(sign);
        }
    }
}

#[test]
fn an_uncaught_bad_alloc_does_not_fail_the_run() {
    let (outcome, report) = check_json(&EACH, &program(Toolchain::Gcc).args(["uncaught", "safe"]));
    assert!(outcome.status.success(), "{outcome}");
    assert_eq!((&report["findings"], &report["crashes"]), (&json!([]), &json!([])));
    assert_eq!(report["fail_new"]["uncaught"].as_array().unwrap().len(), 1);
}

#[test]
fn fail_in_narrows_the_stacks() {
    let steps = program(Toolchain::Gcc).args(["safe", "leak", "twice"]);
    let narrowed = |text| check_json(&["--fail-new", "each", "--fail-in", text], &steps);
    let (_, report) = narrowed("Pair::");
    assert_eq!((kinds(&report), &report["fail_new"]["failures"]), (vec!["leak"], &json!(2)));
    assert_eq!(narrowed("typo").0.says("no stack matches").status.code(), Some(2));
}

#[test]
fn a_hang_is_ended_and_reported() {
    let options = ["--fail-new", "each", "--time-limit", "1"];
    let (outcome, report) = check_json(&options, &program(Toolchain::Gcc).arg("hang"));
    assert_eq!(outcome.says("error[hang]").status.code(), Some(FOUND));
    assert_eq!(report["fail_new"]["hangs"][0]["stack"][0]["function"], "allocate()");
}

#[test]
fn every_rerun_gets_the_same_input() {
    assert_eq!(
        kinds(&check_json(&EACH, &program(Toolchain::Gcc).arg("input").stdin("y")).1),
        ["leak"]
    );
}

#[test]
fn a_file_on_standard_input_stays_a_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "nny").unwrap();
    let redirect = Run::new("sh").args(["-c", r#"exec "$@" < "$0""#]).arg(file.path());
    let run =
        program(Toolchain::Gcc).arg("seek").wrapped_in(&Run::opnew(["check"]).args(EACH).arg("--"));
    run.wrapped_in(&redirect).exits(FOUND).says("error[leak]");
}

#[test]
fn a_finding_that_needs_no_failure_is_blamed_on_none() {
    let (outcome, report) =
        check_json(&EACH, &Run::new(crate::mistakes()).args(["invalid", "twice"]));
    assert_eq!(kinds(&report), ["invalid-delete", "double-delete"]);
    assert_eq!(report["fail_new"]["harmful"], 0, "{outcome}");
}

#[test]
fn among_several_processes_a_site_names_the_failure() {
    let script = Run::new("/bin/sh").args(["-c", "\"$0\" safe; \"$0\" leak"]);
    let (outcome, report) = check_json(&EACH, &program(Toolchain::Gcc).wrapped_in(&script));
    let command = report["findings"][0]["failed_new"]["command"]
        .as_str()
        .unwrap_or_else(|| panic!("{outcome}"));
    assert!(command.contains("--fail-new at:"), "{command}");
    pasted(command).exits(FOUND).says("error[leak]");
}

#[test]
fn an_interruption_keeps_the_reruns_that_are_done() {
    let tool =
        Run::opnew(["check", "--fail-new", "each", "--jobs", "2", "--time-limit", "600", "--"]);
    let interrupting = Run::new("timeout").args(["--preserve-status", "-s", "INT", "5"]);
    let run = program(Toolchain::Gcc).args(["hang", "leak"]).wrapped_in(&tool);
    run.wrapped_in(&interrupting).exits(FOUND).says("interrupted").says("error[leak]");
}

#[test]
fn a_program_whose_new_cannot_be_failed_does_not_pass() {
    let program = Build::new(SOURCE).flags(["-O0"]).link_flags(["-static-libstdc++"]).compile();
    Run::under(["check", "--fail-new", "each"], program).arg("leak").exits(2).says("out of reach");
}

#[test]
fn shallow_stacks_do_not_make_an_uncaught_failure_a_crash() {
    let options = ["--fail-new", "each", "--depth", "1"];
    let (outcome, report) = check_json(&options, &program(Toolchain::Gcc).arg("uncaught"));
    assert_eq!(report["fail_new"]["harmful"], 0, "{outcome}");
}
