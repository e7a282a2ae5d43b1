//! Races opnew's throws against libgcc's, and its stack walker against `backtrace`.
//!
//! `cargo bench --bench throw -- [ROW...] [--rounds N]`, where a row is a word of a workload's
//! name, or one of the groups `throws`, `beyond`, `worst` and `stack`.

mod stack;

use opnew_testkit::bench::{Options, Peer, Table, median};
use opnew_testkit::{Build, Run};

/// A name, then the program's workload and number.
type Workload = (&'static str, &'static str, u32);

const USUAL: &[Workload] = &[
    ("1 frame", "frames", 1),
    ("10 frames", "frames", 10),
    ("100 frames", "frames", 100),
    ("1 frame, destructors", "destructors", 1),
    ("10 frames, destructors", "destructors", 10),
    ("100 frames, destructors", "destructors", 100),
    ("std::stoi fails", "stoi", 0),
    ("exception_ptr", "transport", 0),
    ("1,000 functions", "functions", 0),
    ("2 threads", "threads", 2),
];

const BEYOND: &[Workload] = &[
    ("10,000 frames", "frames", 10_000),
    ("10,000 frames, destructors", "destructors", 10_000),
    ("64 threads", "threads", 64),
    ("plug-in", "plugin", 10),
    ("plug-in with no build id", "plugin", 10),
];

const WORST: &[Workload] = &[
    ("first throw from a site", "cold", 0),
    ("first throw of a process", "first", 0),
    ("falls back, 1 frame", "fallback", 1),
    ("falls back, 10 frames", "fallback", 10),
];

fn main() {
    let options = Options::from_args();
    for (group, workloads) in [("throws", USUAL), ("beyond", BEYOND), ("worst", WORST)] {
        let wanted = workloads.iter().filter(|(name, ..)| options.wants(group, name));
        race_throws(group, wanted, options.rounds);
    }
    if options.wants("stack", "") {
        stack::race(options.rounds);
    }
}

fn race_throws<'a>(group: &str, workloads: impl Iterator<Item = &'a Workload>, rounds: usize) {
    let throwers = Build::new("benches/throw/programs/throwers.cpp").flags(["-O2", "-g0"]);
    let program = throwers.clone().source("benches/throw/programs/throws.cpp").compile();
    let stock = Run::new(program);
    let newest = Peer::NewestGcc.path().map(|path| stock.clone().env("LD_LIBRARY_PATH", path));
    let contenders = [
        ("opnew", Some(stock.clone().preloaded())),
        ("system libgcc", Some(stock)),
        ("newest libgcc", newest),
    ];
    let (names, runs): (Vec<_>, Vec<_>) =
        contenders.into_iter().filter_map(|(name, run)| Some((name, run?))).unzip();

    let mut table = Table::new("ns for each throw", names);
    for &(name, workload, number) in workloads {
        let build_id = if name.ends_with("no build id") { "none" } else { "sha1" };
        let plugin = throwers.clone().shared().link_flags([format!("-Wl,--build-id={build_id}")]);
        let plugin = (workload == "plugin").then(|| plugin.compile());
        let job = |run: &Run| run.clone().args([workload, &number.to_string()]).args(&plugin);
        let jobs: Vec<Run> = runs.iter().map(job).collect();
        let path = if workload == "fallback" { "throws_fast" } else { "throws_fallback" };
        assert_eq!(jobs[0].clone().env("OPNEW_STATS", "1").succeeds().stat(path), 0, "{name}");
        // One throw alone is noisy, and quick to repeat.
        table.row(name, take_turns(&jobs, if workload == "first" { 20 * rounds } else { rounds }));
    }
    if table.is_empty() {
        return;
    }
    if group == "worst" {
        let table = table.with_column("opnew / system", |times| times[0] / times[1]);
        return println!("## {group}\n\n{table}");
    }
    let gain = |times: &[f64]| times[1..].iter().copied().fold(f64::MAX, f64::min) / times[0];
    let table = table.with_column("times faster", gain);
    let mean = table.mean("times faster");
    println!("## {group}\n\n{table:.1}\nGeometric mean: {mean:.1} times the faster libgcc.\n");
}

/// The median of the time that each job prints.
fn take_turns(jobs: &[Run], rounds: usize) -> Vec<f64> {
    let time = |job: &Run| job.succeeds().stdout.parse::<f64>().expect("a time");
    let rounds: Vec<Vec<f64>> = (0..rounds).map(|_| jobs.iter().map(time).collect()).collect();
    (0..jobs.len()).map(|job| median(rounds.iter().map(|round| round[job]))).collect()
}
