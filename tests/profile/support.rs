//! Records the test programs and looks things up in their reports.

use opnew_testkit::{Build, Outcome, Run, repo, scratch};
use serde_json::Value;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub fn source(name: &str) -> PathBuf {
    repo(format!("tests/profile/programs/{name}"))
}

pub fn build(name: &str) -> Build {
    Build::new(source(name))
}

/// One case of a test program.
pub fn case(name: &str, arguments: &[&str]) -> Run {
    Run::new(build(name).compile()).args(arguments)
}

/// A place for one profile.
pub struct Stored {
    pub folder: TempDir,
    pub file: PathBuf,
}

impl Stored {
    pub fn new() -> Self {
        let folder = scratch();
        Self { file: folder.path().join("run.opnew"), folder }
    }

    /// The profile of a run that succeeds.
    #[track_caller]
    pub fn of(run: Run) -> Self {
        let stored = Self::new();
        stored.profiler(&[], run).succeeds();
        stored
    }

    pub fn profiler(&self, flags: &[&str], run: Run) -> Run {
        run.wrapped_in(&Run::opnew(["profile", "-o"]).arg(&self.file).args(flags).arg("--"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn file_size(&self) -> u64 {
        self.file.metadata().unwrap().len()
    }

    pub fn report(&self) -> Run {
        report(&self.file)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        json(self.report())
    }

    /// Renders the profile with `--FORMAT`, and gives the file.
    #[track_caller]
    pub fn render(&self, format: &str) -> PathBuf {
        let path = self.path(&format!("report.{format}"));
        self.report().arg(format!("--{format}")).arg(&path).succeeds();
        path
    }
}

pub fn report(file: &Path) -> Run {
    Run::opnew(["report"]).arg(file)
}

#[track_caller]
pub fn json(report: Run) -> Value {
    let Outcome { stdout, .. } = report.args(["--json", "-"]).succeeds();
    serde_json::from_str(&stdout).expect("the report is JSON")
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

pub fn sum<'a>(items: impl IntoIterator<Item = &'a Value>, field: &str) -> u64 {
    items.into_iter().map(|item| number(&item[field])).sum()
}

/// The line of a test program that ends in `// site: NAME`.
#[derive(Debug, PartialEq)]
pub struct Mark {
    file: String,
    pub line: u64,
}

impl Mark {
    #[track_caller]
    pub fn new(file: &str, name: &str) -> Self {
        let text = std::fs::read_to_string(source(file)).unwrap();
        let at = text.lines().position(|line| line.ends_with(&format!("// site: {name}")));
        Self { file: file.to_owned(), line: at.expect("the mark exists") as u64 + 1 }
    }

    /// Whether this is the innermost line of the program's own file in `stack`.
    pub fn heads(&self, stack: &Value) -> bool {
        let is_own =
            |frame: &&Value| frame["file"].as_str().is_some_and(|file| file.ends_with(&self.file));
        list(stack).iter().find(is_own).is_some_and(|frame| frame["line"] == self.line)
    }

    pub fn sites<'a>(&self, report: &'a Value) -> Vec<&'a Value> {
        list(&report["sites"]).iter().filter(|site| self.heads(&site["stack"])).collect()
    }

    /// The only site at this line.
    #[track_caller]
    pub fn site<'a>(&self, report: &'a Value) -> &'a Value {
        match self.sites(report)[..] {
            [site] => site,
            ref sites => panic!("{self:?} has {} sites", sites.len()),
        }
    }
}
