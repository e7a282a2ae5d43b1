//! Races `opnew check` against AddressSanitizer and Valgrind.
//!
//! `cargo bench --bench check -- [ROW...] [--with asan,valgrind] [--rounds N] [--scale X]`, where a
//! row is a program, or one of the groups `programs`, `guard`, `leak-scan`, `threads`, `start-up`
//! and `coverage`. A group's name with a program's, as in `guard/z3`, picks one row.

#[path = "../../tests/check/corpus.rs"]
mod corpus;
mod coverage;
mod tools;

use opnew_testkit::Run;
use opnew_testkit::bench::{Options, RealProgram, Table, assert_same_output, race};
use tools::Tool;

/// One start takes a few milliseconds, so it takes many to see through the noise.
const STARTS_PER_ROUND: usize = 20;

fn main() {
    let options = Options::from_args();
    let programs = |group: &'static str| {
        let is_wanted =
            |program: &&RealProgram| options.wants(&format!("{group}/{}", program.name), "");
        let wanted = RealProgram::ALL.iter().filter(is_wanted);
        wanted
            .filter_map(|program| Some((program.name.into(), program.job(options.scale)?)))
            .collect()
    };
    let default_tools = [Tool::native(), Tool::check(&[]), Tool::address_sanitizer(&options)];
    let default_tools: Vec<Tool> = default_tools.into_iter().flatten().collect();
    compare("Real programs", &default_tools, programs("programs"), options.rounds);

    let guard_tools = [Tool::native(), Tool::check(&["--guard"]), Tool::valgrind(&options)];
    let guard_tools: Vec<Tool> = guard_tools.into_iter().flatten().collect();
    compare("Real programs, with reads checked", &guard_tools, programs("guard"), 1);

    let scaled = |count: f64| ((count * options.scale) as u64).to_string();
    let case = |name| Run::new(corpus::program(&["scale"]).flags(["-O2"]).compile()).arg(name);
    if options.wants("leak-scan", "") {
        let tools =
            [Tool::check(&["--no-leaks"]), Tool::check(&[]), Tool::address_sanitizer(&options)];
        let lists = ["live_list_and_one_leak", "lost_list"].into_iter().flat_map(|name| {
            [1e6, 1e7]
                .map(scaled)
                .map(|blocks| (format!("{name}, {blocks} blocks"), case(name).arg(blocks)))
        });
        compare(
            "The leak scan",
            &tools.into_iter().flatten().collect::<Vec<_>>(),
            lists.collect(),
            1,
        );
    }
    if options.wants("threads", "") {
        let job = |threads: u32| {
            let turns = scaled(4e6 / f64::from(threads));
            (
                format!("{threads} threads"),
                case("threads_swap_blocks").args([threads.to_string(), turns]),
            )
        };
        compare(
            "Threads that free each other's blocks",
            &default_tools,
            [1, 2, 64].map(job).into(),
            options.rounds,
        );
    }
    if options.wants("start-up", "") {
        let runs: Vec<Run> =
            default_tools.iter().map(|tool| tool.run(case("lost_list").arg("0"))).collect();
        let mut table = Table::new("milliseconds", default_tools.iter().map(|tool| &tool.name));
        let samples = race(&runs, options.rounds * STARTS_PER_ROUND);
        table.row("a short clean C++ program", samples.iter().map(|sample| sample.seconds * 1e3));
        println!("## Start-up\n\n{table}");
    }
    if options.wants("coverage", "") {
        coverage::print(&options);
    }
}

/// Prints each tool's time and memory, and their ratios to the first tool's.
fn compare(title: &str, tools: &[Tool], jobs: Vec<(String, Run)>, rounds: usize) {
    let names = || tools.iter().map(|tool| &tool.name);
    let (mut seconds, mut memory) =
        (Table::new("seconds", names()), Table::new("peak MiB", names()));
    for (name, job) in jobs {
        let runs: Vec<Run> = tools.iter().map(|tool| tool.run(job.clone())).collect();
        let samples = race(&runs, rounds);
        assert_same_output(&samples);
        for (tool, sample) in tools.iter().zip(&samples) {
            tool.insist_on_activity(&sample.outcome);
        }
        seconds.row(&name, samples.iter().map(|sample| sample.seconds));
        memory.row(&name, samples.iter().map(|sample| sample.peak_mib));
    }
    if !seconds.is_empty() {
        println!("## {title}\n\n{seconds}\n{memory:.0}");
        for (table, what) in [(seconds, "time"), (memory, "memory")] {
            let mut ratios = table.ratios(what, &tools[0].name);
            if let [_, ours, peer] = tools {
                ratios = ratios
                    .with_column(&format!("{} / {}", peer.name, ours.name), |row| row[2] / row[1]);
            }
            println!("{ratios}");
        }
    }
}
