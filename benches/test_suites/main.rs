//! Measures what checking adds to a test suite: for one short process, and under CTest beside Valgrind.
//!
//! `CTEST_BUILDS=DIR:DIR cargo bench --bench test_suites -- [start-up] [many-leaks] [NAME...] [--rounds N]`, where
//! each directory holds a built CMake project, and `CTEST_FLAGS` may choose among its tests.

use opnew_testkit::bench::{Options, Peer, Table, race};
use opnew_testkit::{Build, Run, opnew, scratch};
use std::path::Path;

/// One start takes about a millisecond, so it takes many to see through the noise.
const STARTS_PER_ROUND: usize = 40;

fn main() {
    let options = Options::from_args();
    if options.wants("start-up", "") {
        start_up(&options);
    }
    if options.wants("many-leaks", "") {
        many_leaks(&options);
    }
    match std::env::var_os("CTEST_BUILDS") {
        Some(builds) => suites(&builds, &options),
        None => println!("Set CTEST_BUILDS to race `ctest -T memcheck` against Valgrind."),
    }
}

fn start_up(options: &Options) {
    let source = "#include <iostream>\nint main() { std::cout << std::string(99, '.'); }";
    let program = Build::from_text("short.cpp", source).compile();
    let runs = [
        Run::new(&program),
        Run::under(["check"], &program),
        Run::under(["check", "--guard"], &program),
    ];
    let mut table = Table::new("milliseconds", ["native", "check", "check --guard"]);
    table.row(
        "a short C++ program",
        race(&runs, options.rounds * STARTS_PER_ROUND).iter().map(|run| run.seconds * 1e3),
    );
    println!("{}", table.with_column("check adds", |row| row[1] - row[0]));
}

fn many_leaks(options: &Options) {
    let program = Build::new("benches/test_suites/many_leaks.cpp").flags(["-O0"]).compile();
    let sample = race(&[Run::under(["check"], program)], options.rounds).remove(0);
    sample.outcome.says("100,000 findings");
    println!("Finding, naming and merging 100,000 distinct leaks: {:.2} s\n", sample.seconds);
}

fn suites(builds: &std::ffi::OsStr, options: &Options) {
    let Some(valgrind) = Peer::Valgrind.path() else { return };
    let folder = scratch();
    let stand_in = folder.path().join("opnew-valgrind");
    std::os::unix::fs::symlink(opnew(), &stand_in).expect("a link in a new folder");
    let flags = std::env::var("CTEST_FLAGS").unwrap_or_default();

    let mut table = Table::new("seconds", ["ctest", "opnew", "--guard=no", "Valgrind"]);
    for build in std::env::split_paths(builds) {
        let name = build.file_name().unwrap_or_default().to_string_lossy();
        if !options.wants("suites", &name) {
            continue;
        }
        let ctest = Run::new("ctest").args(flags.split_whitespace()).dir(&build);
        let memcheck = |tool: &Path| {
            let settings = [
                format!("MemoryCheckCommand={}", tool.display()),
                format!("BuildDirectory={}", build.display()),
            ];
            ctest
                .clone()
                .args(["-T", "memcheck"])
                .args(settings.iter().flat_map(|setting| ["--overwrite", setting]))
        };
        let unguarded = memcheck(&stand_in).env("VALGRIND_OPTS", "--guard=no");
        let samples = race(
            &[ctest.clone(), memcheck(&stand_in), unguarded, memcheck(&valgrind)],
            options.rounds,
        );
        let passed = |stdout: &str| stdout.matches(" Passed ").count();
        let [native, checked] = [0, 1].map(|index| passed(&samples[index].outcome.stdout));
        assert!(native > 0 && checked == native, "{}", samples[1].outcome);
        table.row(&name, samples.iter().map(|sample| sample.seconds));
    }
    let table = table.with_column("Valgrind / opnew", |row| row[3] / row[1]);
    println!("{}", table.with_column("Valgrind / --guard=no", |row| row[3] / row[2]));
}
