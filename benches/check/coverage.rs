//! Which tool reports which of the buggy programs, and which accuses a correct one.

use std::path::PathBuf;
use std::time::Duration;

use opnew_testkit::bench::Options;
use opnew_testkit::{Build, Run, Toolchain};

use crate::corpus::{self, MISTAKES, Needs};
use crate::tools::Tool;

const BUILDS: [(Toolchain, &str); 4] = [
    (Toolchain::Gcc, "-O0"),
    (Toolchain::Gcc, "-O2"),
    (Toolchain::Clang, "-O0"),
    (Toolchain::Clang, "-O2"),
];

/// A tool, and the builds that it runs.
struct Judge {
    name: &'static str,
    tool: Tool,
    programs: Vec<PathBuf>,
    complains: fn(&str) -> bool,
}

pub fn print(options: &Options) {
    let judges = judges(options, corpus::buggy_program);
    println!("## Builds, of {}, in which a mistake is reported\n", BUILDS.len());
    print_heading(&["case", "mistake", "bytes"], &judges);
    for mistake in MISTAKES {
        let side = if mistake.needs == Needs::GuardBefore { mistake.needs } else { Needs::Guard };
        let bytes = mistake.bytes.map_or(String::new(), |bytes| bytes.to_string());
        let counts = counts(&judges, mistake.case, side).join(" | ");
        println!("| {} | {} | {bytes} | {counts} |", mistake.case, mistake.kind);
    }

    let judges = self::judges(options, || corpus::program(&["correct"]));
    println!("\n## Builds in which a correct program is accused, or does not finish\n");
    print_heading(&["case"], &judges);
    for case in Run::new(&judges[0].programs[0]).succeeds().stdout.lines() {
        println!("| {case} | {} |", counts(&judges, case, Needs::Guard).join(" | "));
    }
}

fn print_heading(first: &[&str], judges: &[Judge]) {
    let names: Vec<&str> =
        first.iter().copied().chain(judges.iter().map(|judge| judge.name)).collect();
    println!("| {} |\n{}|", names.join(" | "), "|---".repeat(names.len()));
}

fn judges(options: &Options, program: fn() -> Build) -> Vec<Judge> {
    let builds = |flags: &[&str]| {
        BUILDS
            .map(|(toolchain, level)| {
                program().toolchain(toolchain).flags([level]).flags(flags).compile()
            })
            .into()
    };
    let judge = |name, tool: Option<Tool>, flags, complains| {
        Some(Judge { name, tool: tool?, programs: builds(flags), complains })
    };
    // A crash is no report of the mistake behind it.
    let opnew: fn(&str) -> bool = |text| !text.contains("no findings");
    let valgrind: fn(&str) -> bool = |text| !text.contains("ERROR SUMMARY: 0 errors");
    let sanitizer: fn(&str) -> bool =
        |text| text.contains("ERROR: ") && !text.contains("Sanitizer: SEGV");
    let rebuilt = Tool::native().filter(|_| options.wants_peer("asan"));
    let judges = [
        judge("check", Tool::check(&[]), &[], opnew),
        judge("check --guard", Tool::check(&[]), &[], opnew),
        judge("Valgrind", Tool::valgrind(options), &[], valgrind),
        judge("ASan, preloaded", Tool::address_sanitizer(options), &[], sanitizer),
        judge("ASan, compiled in", rebuilt, &["-fsanitize=address"], sanitizer),
    ];
    judges.into_iter().flatten().collect()
}

fn counts(judges: &[Judge], case: &str, side: Needs) -> Vec<String> {
    let count = |judge: &Judge| {
        let guarded = Tool::check(side.flags()).filter(|_| judge.name.ends_with("--guard"));
        let tool = guarded.as_ref().unwrap_or(&judge.tool);
        let run = |program| tool.run(Run::new(program).arg(case)).limit(Duration::from_secs(600));
        let deadline = Run::new("timeout").args(["--signal=KILL", "20"]);
        let reports =
            judge.programs.iter().map(|program| run(program).wrapped_in(&deadline).output());
        reports.filter(|outcome| (judge.complains)(&outcome.stderr)).count().to_string()
    };
    judges.iter().map(count).collect()
}
