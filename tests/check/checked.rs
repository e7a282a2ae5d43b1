//! Runs a case under `opnew check` and reads the result.

use std::fmt;
use std::path::Path;

use opnew_testkit::{Outcome, Run, repo, scratch};
use serde_json::Value;

pub struct Checked {
    pub outcome: Outcome,
    pub json: Value,
    title: String,
}

/// `words` are the case's name and its arguments.
pub fn check(flags: &[&str], program: &Path, words: &[&str]) -> Checked {
    check_within(None, flags, program, words)
}

/// Like [`check`], with `launcher` in front of the whole command.
pub fn check_within(
    launcher: Option<&Run>,
    flags: &[&str],
    program: &Path,
    words: &[&str],
) -> Checked {
    let folder = scratch();
    let report = folder.path().join("report.json");
    let run =
        Run::opnew(["check", "--json"]).arg(&report).args(flags).arg("--").arg(program).args(words);
    let outcome = launcher.into_iter().fold(run, Run::wrapped_in).output();
    let text = std::fs::read(&report).unwrap_or_else(|_| panic!("no report: {outcome}"));
    let json = serde_json::from_slice(&text).unwrap();
    Checked { outcome, json, title: format!("{flags:?} {} {words:?}", program.display()) }
}

impl Checked {
    pub fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap()
    }

    #[track_caller]
    pub fn is_clean(&self) {
        assert!(self.findings().is_empty() && self.outcome.status.success(), "{self}");
        assert_eq!(self.json["checked"], true, "{self}");
    }

    /// The one finding, which must be of this kind.
    #[track_caller]
    pub fn only(&self, kind: &str) -> &Value {
        assert_eq!(self.findings().len(), 1, "{self}");
        assert_eq!(self.findings()[0]["kind"], kind, "{self}");
        assert_eq!(self.outcome.status.code(), Some(23), "{self}");
        &self.findings()[0]
    }

    /// Asserts that `stack` passes through the line of `case` that ends in `mark`, if there is one.
    #[track_caller]
    pub fn passes_mark(&self, stack: &Value, case: &str, mark: &str) {
        let Some((file, line)) = marked_line(case, mark) else { return };
        let is_marked = |frame: &Value| {
            frame["line"] == line
                && frame["file"].as_str().is_some_and(|path| path.ends_with(&file))
        };
        assert!(
            stack.as_array().is_some_and(|frames| frames.iter().any(is_marked)),
            "no {mark} in {stack:#}: {self}"
        );
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}\n{}", self.title, self.outcome)
    }
}

pub fn marked_line(case: &str, mark: &str) -> Option<(String, usize)> {
    let opening = format!("CASE({case}) {{");
    std::fs::read_dir(repo("tests/check/programs")).unwrap().find_map(|entry| {
        let entry = entry.unwrap();
        let source = std::fs::read_to_string(entry.path()).unwrap();
        let body = source.lines().zip(1..).skip_while(|&(line, _)| line != opening);
        let (_, number) =
            body.take_while(|&(line, _)| line != "}").find(|(line, _)| line.ends_with(mark))?;
        Some((entry.file_name().into_string().unwrap(), number))
    })
}
