//! Races `opnew profile` against heaptrack, checks its counts against DHAT, and times a large report.
//!
//! `cargo bench --bench profile -- [ROW...] [--with heaptrack,valgrind] [--rounds N] [--scale X] [--threads N]`,
//! where a row is a program or one of the groups `overhead`, `counts` and `report`.

mod tree_memory;

use opnew_testkit::bench::{Options, Peer, RealProgram, Table, assert_same_output, race};
use opnew_testkit::{Build, Run, scratch};
use serde_json::Value;
use std::path::Path;

const SAMPLE_INTERVAL: &str = "512K";
/// DHAT is some thirty times slower than the program, so it gets this much of the usual input.
const DHAT_SCALE: f64 = 0.1;

fn main() {
    let options = Options::from_args();
    let folder = scratch();
    let peer = |peer: Peer| options.wants_peer(&peer.name()).then(|| peer.path()).flatten();
    let raced = jobs(&options, "overhead", options.scale);
    if !raced.is_empty() {
        overhead(&raced, peer(Peer::Heaptrack).as_deref(), &options, folder.path());
    }
    let counted = jobs(&options, "counts", options.scale * DHAT_SCALE);
    if let Some(valgrind) = (!counted.is_empty()).then(|| peer(Peer::Valgrind)).flatten() {
        counts(&counted, &valgrind, folder.path());
    }
    if options.wants("report", "") {
        report(&options, folder.path());
    }
}

fn jobs(options: &Options, group: &str, scale: f64) -> Vec<(&'static str, Run)> {
    let programs = RealProgram::ALL.iter().filter(|program| options.wants(group, program.name));
    let mut jobs: Vec<_> =
        programs.filter_map(|program| Some((program.name, program.job(scale)?))).collect();
    if options.wants(group, "threads") {
        let program = Build::new("benches/profile/programs/churn.cpp").flags(["-O2"]).compile();
        let arguments = [options.threads.unwrap_or(4), (2000.0 * scale) as usize]
            .map(|number| number.to_string());
        jobs.push(("threads", Run::new(program).args(arguments)));
    }
    jobs
}

fn profiler(folder: &Path, flags: &[&str]) -> Run {
    Run::opnew(["profile", "-o"]).arg(folder.join("profile")).args(flags).arg("--")
}

/// Times are for the whole command, naming the stacks and writing the file included.
fn overhead(jobs: &[(&str, Run)], heaptrack: Option<&Path>, options: &Options, folder: &Path) {
    let mut tools = vec![
        ("exact", profiler(folder, &[])),
        ("sampled", profiler(folder, &["--sample", SAMPLE_INTERVAL])),
    ];
    tools.extend(heaptrack.map(|path| {
        ("heaptrack", Run::new(path).arg("--record-only").arg("-o").arg(folder.join("heaptrack")))
    }));
    let columns = || ["glibc"].into_iter().chain(tools.iter().map(|(name, _)| *name));
    let titles = ["seconds", "peak MiB of all processes", "peak MiB of the largest"];
    let [mut seconds, mut memory, mut largest] = titles.map(|title| Table::new(title, columns()));
    for (name, job) in jobs {
        let wrapped = tools.iter().map(|(_, tool)| job.clone().wrapped_in(tool));
        let runs: Vec<_> = [job.clone()].into_iter().chain(wrapped).collect();
        let samples = race(&runs, options.rounds);
        // heaptrack adds its own lines to the program's output.
        assert_same_output(&samples[..3]);
        assert!(samples.iter().all(|sample| sample.outcome.status.success()), "{name} failed");
        seconds.row(name, samples.iter().map(|sample| sample.seconds));
        memory.row(name, runs.iter().map(tree_memory::peak_mib));
        largest.row(name, samples.iter().map(|sample| sample.peak_mib));
    }
    println!("## Overhead\n\n{seconds}\n{}", seconds.ratios("time / glibc's", "glibc"));
    println!("{memory}\n{largest}");
    if heaptrack.is_some() {
        println!(
            "{}\n{}",
            seconds.ratios("time / exact's", "exact"),
            memory.ratios("memory / exact's", "exact")
        );
    }
}

fn counts(jobs: &[(&str, Run)], valgrind: &Path, folder: &Path) {
    let dhat =
        Run::new(valgrind).args(["--tool=dhat", "--dhat-out-file=/dev/null", "--num-callers=2"]);
    let mut table = Table::new("opnew against DHAT, % more", ["allocations", "bytes", "peak"]);
    for (name, job) in jobs {
        let summary = job.clone().wrapped_in(&dhat).succeeds().stderr.replace(',', "");
        let figure = |label: &str, position: usize| -> f64 {
            let (_, rest) = summary.split_once(label).expect("DHAT prints its summary");
            rest.split_whitespace()
                .nth(position)
                .and_then(|word| word.parse().ok())
                .expect("a number")
        };
        let theirs = [figure("Total:", 3), figure("Total:", 0), figure("At t-gmax:", 0)];
        job.clone().wrapped_in(&profiler(folder, &["--depth", "1"])).succeeds();
        let report = Run::opnew(["report", "--json", "-"]).arg(folder.join("profile")).succeeds();
        let report: Value = serde_json::from_str(&report.stdout).expect("the report is JSON");
        let ours = ["allocations", "bytes_allocated", "peak_bytes"]
            .map(|key| report[key].as_f64().expect("a number"));
        table
            .row(name, ours.iter().zip(theirs).map(|(ours, theirs)| 100.0 * (ours / theirs - 1.0)));
    }
    println!("## Counts\n\n{table}");
}

fn report(options: &Options, folder: &Path) {
    let program = Build::new("benches/profile/programs/stacks.cpp").flags(["-O2"]).compile();
    let record = Run::new(program).wrapped_in(&profiler(folder, &[]));
    record.succeeds().says(" 100,00");
    let report = |formats: &[&str]| {
        let run = Run::opnew(["report"]).arg(folder.join("profile"));
        formats
            .iter()
            .fold(run, |run, format| run.arg(format!("--{format}")).arg(folder.join(format)))
    };
    let rows = [
        ("profile", record),
        ("report", report(&[])),
        ("report --json", report(&["json"])),
        ("report --html", report(&["html"])),
        ("report --pprof", report(&["pprof"])),
    ];
    let mut table = Table::new("100,000 stacks", ["seconds", "peak MiB"]);
    for ((name, _), sample) in
        rows.iter().zip(race(&rows.clone().map(|(_, run)| run), options.rounds))
    {
        assert!(sample.outcome.status.success(), "{}", sample.outcome);
        table.row(name, [sample.seconds, sample.peak_mib]);
    }
    println!("## A large report\n\n{table}");
}
