//! One workload through every way of using opnew, at two sizes and with few and many threads.

use opnew_testkit::bench::{Options, Peer, Table, assert_same_output, race};
use opnew_testkit::{Build, Link, Run, scratch};

const WORKLOAD: &str = "containers";
/// A name, each thread's share of the usual work, and the number of threads.
const LOADS: [(&str, f64, usize); 4] =
    [("small", 0.1, 1), ("10 times", 1.0, 1), ("2 threads", 0.5, 2), ("64 threads", 0.02, 64)];
const COMMANDS: [&str; 9] = [
    "run",
    "run --zero-on-free",
    "run --stats",
    "profile --sample 512K",
    "profile",
    "trace --in no-such-function",
    "check",
    "check --fail-new 4000000000",
    "check --guard",
];

pub fn compare(program: &Build, options: &Options) {
    let folder = scratch();
    let plain = Run::new(program.compile()).dir(&folder);
    let mut ways = vec![("glibc".to_owned(), plain.clone())];
    let peers = Peer::ALLOCATORS.into_iter().filter(|peer| options.wants_peer(&peer.name()));
    ways.extend(
        peers.filter_map(|peer| Some((peer.name(), plain.clone().env("LD_PRELOAD", peer.path()?)))),
    );
    ways.push(("preloaded".into(), plain.clone().preloaded()));
    for (name, link) in
        [("-lopnew", Link::Shared), ("libopnew.a", Link::Archive), ("-static", Link::FullyStatic)]
    {
        ways.push((name.into(), Run::new(program.clone().link(link).compile())));
    }
    for command in COMMANDS {
        ways.push((
            command.into(),
            plain.clone().wrapped_in(&Run::opnew(command.split(' ')).arg("--")),
        ));
    }

    let seconds = LOADS.map(|(_, share, threads)| {
        let arguments = [WORKLOAD, &(share * options.scale).to_string(), &threads.to_string()];
        let runs: Vec<Run> = ways.iter().map(|(_, run)| run.clone().args(arguments)).collect();
        let samples = race(&runs, options.rounds);
        assert_same_output(&samples);
        samples.iter().map(|sample| sample.seconds).collect::<Vec<_>>()
    });
    let mut table = Table::new("time / glibc's", LOADS.map(|(name, ..)| name));
    for (row, (name, _)) in ways.iter().enumerate() {
        table.row(name, seconds.iter().map(|column| column[row] / column[0]));
    }
    println!("## Interfaces\n\n{table}");
}
