//! Races the C++ header against the drop-in allocators, `std::pmr` and Boost.Pool, and the Rust
//! arena against bumpalo.
//!
//! `cargo bench --bench header -- [ROW...] [--with PEER,...] [--rounds N] [--scale X]`, where a row
//! is a workload or one of the groups `speed`, `layout`, `advice` and `rust`.

mod rust;

use opnew_testkit::bench::{Options, Peer, Sample, Table, assert_same_output, race};
use opnew_testkit::{Build, Link, Run, built};

const HEADER: &str = "header";

/// The name and program of each contender. The drop-in peers come first, `peers` of them.
struct Field {
    entries: Vec<(String, Run)>,
    peers: usize,
}

impl Field {
    fn assemble(options: &Options) -> Self {
        let build = |source: &str| {
            let flags = ["-O2".to_owned(), format!("-DSOURCE={source}")];
            Build::new("benches/header/programs/workloads.cpp").flags(flags)
        };
        let plain = Run::new(build("Global").compile());
        let mut entries = vec![("glibc".to_owned(), plain.clone())];
        let peers = Peer::ALLOCATORS.into_iter().filter(|peer| options.wants_peer(&peer.name()));
        entries.extend(
            peers.filter_map(|peer| {
                Some((peer.name(), plain.clone().env("LD_PRELOAD", peer.path()?)))
            }),
        );
        let peers = entries.len();
        entries.extend([
            ("opnew run".into(), plain.env("LD_PRELOAD", built("libopnew.so"))),
            ("std::pmr".into(), Run::new(build("Pmr").compile())),
            ("Boost.Pool".into(), Run::new(build("BoostPool").compile())),
            (HEADER.into(), Run::new(build("Header").link(Link::Shared).compile())),
        ]);
        Self { entries, peers }
    }

    fn table(&self, title: &str) -> Table {
        Table::new(title, self.entries.iter().map(|(name, _)| name))
    }

    fn race(&self, workload: &str, options: &Options) -> Vec<Sample> {
        eprintln!("measuring {workload}");
        let job = |(_, run): &(_, Run)| run.clone().args([workload, &options.scale.to_string()]);
        let samples = race(&self.entries.iter().map(job).collect::<Vec<_>>(), options.rounds);
        assert_same_output(&samples);
        samples
    }
}

fn main() {
    let options = Options::from_args();
    let boost = std::path::Path::new("/usr/include/boost/pool/pool.hpp");
    assert!(boost.exists(), "the race needs Boost.Pool: sudo apt-get install libboost-dev");
    let field = Field::assemble(&options);
    speed(&field, &options);
    if options.wants("layout", "") {
        layout(&field, &options);
    }
    if options.wants("advice", "") {
        advice(&options);
    }
    if options.wants("rust", "") {
        rust::compare(&options);
    }
}

fn speed(field: &Field, options: &Options) {
    let mut seconds = field.table("seconds");
    for workload in ["bursts", "trees", "list-churn", "requests"] {
        if options.wants("speed", workload) {
            seconds
                .row(workload, field.race(workload, options).iter().map(|sample| sample.seconds));
        }
    }
    if !seconds.is_empty() {
        let best = |row: &[f64]| row[..field.peers].iter().copied().fold(f64::INFINITY, f64::min);
        let ratios =
            seconds.with_column("best drop-in peer", best).ratios("time / header's", HEADER);
        println!("## Speed\n\n{seconds:.3}\n{ratios}");
    }
}

fn layout(field: &Field, options: &Options) {
    let mut table = field.table("layout");
    let [nodes, none] = ["million-nodes", "nothing"].map(|workload| field.race(workload, options));
    let added = nodes.iter().zip(&none).map(|(nodes, none)| nodes.peak_mib - none.peak_mib);
    table.row("a million 16-byte nodes, MiB added", added);
    let walks = field.race("walk", options);
    table.row(
        "a list among other objects, pages",
        walks.iter().map(|walk| walk.outcome.stat("pages") as f64),
    );
    table.row("building and walking it, ms", walks.iter().map(|walk| walk.seconds * 1e3));
    println!("## Layout\n\n{table:.1}");
}

/// The worked example of the manual, before and after it follows the profiler's advice.
fn advice(options: &Options) {
    let example = || Build::new("examples/advice/search.cpp").flags(["-O2"]);
    let before = Run::new(example().compile());
    let after = Run::new(example().flags(["-DTUNED"]).link(Link::Shared).compile());
    let samples = race(&[before.clone(), before.preloaded(), after], options.rounds);
    assert_same_output(&samples);
    let mut seconds = Table::new("seconds", ["glibc", "opnew run", "advice followed"]);
    seconds.row("search", samples.iter().map(|sample| sample.seconds));
    println!("## From advice to gain\n\n{seconds:.3}");
}
