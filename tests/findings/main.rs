//! The reports of `opnew check` and `opnew-valgrind`, as their users and their users' tools read them.

mod fail_new;
mod json;
mod live;
mod processes;
mod sarif;
mod suppressions;
mod text;
mod valgrind;

use opnew_testkit::{Build, Outcome, Run, Toolchain, opnew, repo, scratch};
use serde_json::Value;
use std::ffi::OsStr;
use std::path::PathBuf;

const MISTAKES: &str = "tests/findings/programs/mistakes.cpp";
const FOUND: i32 = 23;

fn build(toolchain: Toolchain) -> Build {
    Build::new(MISTAKES).toolchain(toolchain).flags(["-O0", "-fsized-deallocation"])
}

fn mistakes() -> PathBuf {
    build(Toolchain::Gcc).compile()
}

/// The number of the line of `source` that ends with `comment`.
fn line_of(source: &str, comment: &str) -> u64 {
    let text = std::fs::read_to_string(repo(source)).unwrap();
    text.lines().position(|line| line.ends_with(comment)).expect(comment) as u64 + 1
}

/// `opnew check OPTIONS -- mistakes CASES`, from the root of the checkout.
fn check(options: &[&str], cases: &[&str]) -> Run {
    Run::under(["check"].iter().chain(options), mistakes()).args(cases).dir(repo(""))
}

/// Checks `program` and gives the JSON report too.
fn check_json(options: &[&str], program: &Run) -> (Outcome, Value) {
    let folder = scratch();
    let path = folder.path().join("report.json");
    let tool =
        Run::opnew([OsStr::new("check"), "--json".as_ref(), path.as_ref()]).args(options).arg("--");
    let outcome = program.clone().wrapped_in(&tool).output();
    let report = serde_json::from_slice(&std::fs::read(path).unwrap())
        .unwrap_or_else(|_| panic!("{outcome}"));
    (outcome, report)
}

fn kinds(report: &Value) -> Vec<&str> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["kind"].as_str().unwrap())
        .collect()
}

/// Runs an `opnew` command that a report printed, as a user would paste it.
fn pasted(command: &str) -> Run {
    let path = format!("{}:/usr/bin:/bin", opnew().parent().unwrap().display());
    Run::new("bash").args(["-c", command]).env("PATH", path)
}
