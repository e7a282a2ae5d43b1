//! Races opnew against glibc, jemalloc, gperftools, snmalloc and mimalloc.
//!
//! `cargo bench --bench allocator -- [ROW...] [--with PEER,...] [--rounds N] [--scale X] [--threads N]`,
//! where a row is a workload, a program, or one of the groups `workloads`, `patterns`, `start-up`,
//! `interfaces` and `programs`.

mod field;
mod interfaces;

use field::Field;
use opnew_testkit::bench::{Options, RealProgram, Table, median, race};
use opnew_testkit::{Build, Run};

/// Each workload with its usual number of threads.
const WORKLOADS: [(&str, usize); 10] = [
    ("bursts", 1),
    ("trees", 1),
    ("random-lifetimes", 1),
    ("containers", 1),
    ("aged-list", 1),
    ("producer-consumer", 2),
    ("short-threads", 2),
    ("medium-blocks", 1),
    ("large-blocks", 1),
    ("growing-realloc", 1),
];

/// Less usual ones, where a weakness would hide.
const PATTERNS: [(&str, usize); 8] = [
    ("scratch-buffers", 2),
    ("aligned-blocks", 1),
    ("sparse-stacks", 1),
    ("page-cache", 1),
    ("long-queue", 1),
    ("shifting-sizes", 1),
    ("tiny-threads", 2),
    ("shared-table", 8),
];

/// One start takes about a millisecond, so it takes many to see through the noise.
const STARTS_PER_ROUND: usize = 40;

fn main() {
    let options = Options::from_args();
    let field = Field::assemble(&options);
    field.compare("Allocation-bound workloads", jobs("workloads", &WORKLOADS, &options));
    field.compare("Less usual patterns", jobs("patterns", &PATTERNS, &options));
    if options.wants("start-up", "") {
        start_up(&field, &options);
    }
    if options.wants("interfaces", "") {
        interfaces::compare(&workloads(), &options);
    }
    let programs =
        RealProgram::ALL.iter().filter(|program| options.wants("programs", program.name));
    field.compare(
        "Real programs",
        programs.filter_map(|program| Some((program.name, program.job(options.scale)?))),
    );
}

fn source(name: &str) -> String {
    format!("benches/allocator/programs/{name}")
}

fn workloads() -> Build {
    let parts = ["objects.cpp", "threads.cpp", "buffers.cpp", "patterns.cpp"].map(source);
    parts.iter().fold(Build::new(source("main.cpp")), Build::source).flags(["-O2"])
}

/// The jobs for those of `rows` that were asked for.
fn jobs<'a>(group: &str, rows: &[(&'a str, usize)], options: &Options) -> Vec<(&'a str, Run)> {
    let program = workloads().compile();
    let job = |&(name, usual_threads): &(&'a str, usize)| {
        let threads = options.threads.unwrap_or(usual_threads);
        (name, Run::new(&program).args([name, &options.scale.to_string(), &threads.to_string()]))
    };
    rows.iter().filter(|(name, _)| options.wants(group, name)).map(job).collect()
}

fn start_up(field: &Field, options: &Options) {
    let runs = field.entries(&Run::new(Build::new(source("empty.c")).compile()));
    let starts = options.rounds * STARTS_PER_ROUND;
    let milliseconds: Vec<f64> =
        race(&runs, starts).iter().map(|sample| sample.seconds * 1e3).collect();
    let resident =
        |run: &Run| run.clone().arg("resident").succeeds().stdout.parse().expect("a number of KiB");
    let kibibytes: Vec<f64> =
        runs.iter().map(|run| median((0..STARTS_PER_ROUND).map(|_| resident(run)))).collect();

    let mut table = Table::new("an empty program", field.names());
    for (unit, values) in [("ms", milliseconds), ("KiB", kibibytes)] {
        table.row(unit, values.iter().copied());
        table.row(&format!("{unit} more than glibc"), values.iter().map(|value| value - values[0]));
    }
    println!("## Start-up\n\n{table}");
}
