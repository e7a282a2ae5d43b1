//! One workload at two sizes, and with few and many threads.

use super::{Options, Peer, Table, assert_same_output, race};
use crate::Run;

/// A name, each thread's share of the usual work, and the number of threads.
const LOADS: [(&str, f64, usize); 4] =
    [("small", 0.1, 1), ("10 times", 1.0, 1), ("2 threads", 0.5, 2), ("64 threads", 0.02, 64)];

/// Times `plain` on glibc and on each peer, and then the `others`, as multiples of glibc's time.
/// Each is given the workload's name, a share and a number of threads.
pub fn compare_under_loads(
    plain: Run,
    workload: &str,
    others: Vec<(String, Run)>,
    options: &Options,
) -> Table {
    let mut ways = vec![("glibc".to_owned(), plain.clone())];
    let peers = Peer::ALLOCATORS.into_iter().filter(|peer| options.wants_peer(&peer.name()));
    ways.extend(
        peers.filter_map(|peer| Some((peer.name(), plain.clone().env("LD_PRELOAD", peer.path()?)))),
    );
    ways.extend(others);

    let seconds = LOADS.map(|(_, share, threads)| {
        let arguments = [workload, &(share * options.scale).to_string(), &threads.to_string()];
        let runs: Vec<Run> = ways.iter().map(|(_, run)| run.clone().args(arguments)).collect();
        let samples = race(&runs, options.rounds);
        assert_same_output(&samples);
        samples.iter().map(|sample| sample.seconds).collect::<Vec<_>>()
    });
    let mut table = Table::new("time / glibc's", LOADS.map(|(name, ..)| name));
    for (row, (name, _)) in ways.iter().enumerate() {
        table.row(name, seconds.iter().map(|column| column[row] / column[0]));
    }
    table
}
