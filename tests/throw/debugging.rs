//! What a debugger and a core dump show.

use crate::compare::{build, source};
use opnew_testkit::{Outcome, Run, Toolchain, built, packages, repo};
use std::path::PathBuf;

fn program() -> PathBuf {
    build("debugged.cpp", Toolchain::Gcc).flags(["-O0"]).compile()
}

fn line_of(comment: &str) -> usize {
    let text = std::fs::read_to_string(repo(source("debugged.cpp"))).unwrap();
    text.lines().position(|line| line.ends_with(comment)).unwrap() + 1
}

/// gdb's output for `commands`, without opnew and with it.
fn sessions(commands: &[&str]) -> [Outcome; 2] {
    let preload = format!("LD_PRELOAD={}", built("libopnew.so").display());
    ["", &preload].map(|preload| {
        let wrapper = format!("set exec-wrapper env OPNEW_STATS=1 {preload}");
        let script = [&*wrapper].into_iter().chain(commands.iter().copied());
        Run::new(packages::require(&["gdb"], "gdb"))
            .args(["-nx", "-batch", "-iex", "set debuginfod enabled off"])
            .args(script.flat_map(|command| ["-ex", command]))
            .arg(program())
            .succeeds()
    })
}

/// The lines of source that gdb stopped at.
fn stops(session: &Outcome) -> Vec<usize> {
    session.stdout.lines().filter_map(|line| line.split_once('\t')?.0.parse().ok()).collect()
}

#[test]
fn next_over_a_throwing_call_stops_in_the_handler() {
    let breakpoint = format!("break {}", line_of("the call"));
    let [_, ours] = sessions(&[&breakpoint, "run", "next", "next", "continue"]);
    assert_eq!(stops(&ours).last(), Some(&line_of("the handler")), "{ours}");
    assert_eq!(ours.stat("throws_fast"), 1);
}

#[test]
fn catch_throw_and_catch_catch_stop() {
    let commands = [
        "break main",
        "run",
        "catch throw",
        "catch catch",
        "continue",
        "up",
        "continue",
        "continue",
    ];
    let [_, ours] = sessions(&commands);
    for expected in ["(exception thrown)", "in throw_site", "(exception caught)"] {
        assert!(ours.stdout.contains(expected), "{ours}");
    }
    assert_eq!(ours.stat("throws_fast"), 1);
}

#[test]
fn an_uncaught_exception_aborts_at_the_throw_site() {
    let [stock, ours] = sessions(&["run uncaught", "backtrace"]);
    let depth =
        |session: &Outcome| session.stdout.lines().filter(|line| line.starts_with('#')).count();
    assert!(ours.stdout.contains("SIGABRT") && ours.stdout.contains("in throw_site"), "{ours}");
    assert!(depth(&ours) == depth(&stock) && !ours.stdout.contains("unwound"), "{ours}");
    ours.says("terminate called after throwing an instance of 'int'");
}
