//! An installed tree, and what must work in any installation.

use std::fs;
use std::path::{Path, PathBuf};

use opnew_testkit::{Build, Run, scratch};
use tempfile::TempDir;

/// A tree that was installed in one place and then moved to another.
pub struct Tree {
    pub prefix: PathBuf,
    pub scratch: TempDir,
}

impl Tree {
    pub fn moved_to(name: &str) -> Self {
        let scratch = scratch();
        let (first, prefix) = (scratch.path().join("first"), scratch.path().join(name));
        install(&first).succeeds();
        fs::rename(first, &prefix).unwrap();
        Self { prefix, scratch }
    }

    pub fn opnew(&self) -> Run {
        Run::new(self.prefix.join("bin/opnew"))
    }
}

pub fn install(prefix: &Path) -> Run {
    Run::opnew(["install", "--prefix"]).arg(prefix)
}

/// The `libopnew.so` that a program has mapped under `opnew run`.
pub fn loaded_library(opnew: Run) -> PathBuf {
    let outcome = opnew.args(["run", "--", "cat", "/proc/self/maps"]).succeeds();
    assert_eq!(outcome.stderr, "");
    let line = outcome.stdout.lines().find(|line| line.ends_with("/libopnew.so"));
    let line = line.unwrap_or_else(|| panic!("opnew is not loaded: {outcome}"));
    line[line.find('/').unwrap()..].into()
}

pub fn every_subcommand_works(opnew: &Run) {
    let dir = scratch();
    let source =
        "int main() { int* volatile one = new int; delete one; one = new int[9]; one = nullptr; }";
    let leaky = Build::from_text("leaky.cpp", source).flags(["-O0"]).compile();
    let opnew = |args: &str| {
        opnew.clone().dir(&dir).env("XDG_CACHE_HOME", dir.path()).args(args.split(' '))
    };

    assert!(opnew("run --stats --").arg(&leaky).succeeds().stat("allocations") >= 2);
    opnew("check --").arg(&leaky).exits(23).says("leak");
    opnew("trace --").arg(&leaky).succeeds().says("new");
    opnew("profile -o leaky.profile --").arg(&leaky).succeeds();
    opnew("report leaky.profile --json report.json --html report.html").succeeds();
    assert!(fs::read_to_string(dir.path().join("report.json")).unwrap().contains("leaky.cpp"));
    opnew("install --prefix again").succeeds();
    assert!(dir.path().join("again/lib/libopnew.a").exists());
}
