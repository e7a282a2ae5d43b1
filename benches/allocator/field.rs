//! The allocators in the race, and the tables that compare them.

use std::path::PathBuf;

use opnew_testkit::bench::{Options, Peer, Table, assert_same_output, race};
use opnew_testkit::{Run, built};

const GLIBC: &str = "glibc";
const OPNEW: &str = "opnew";

/// glibc first, then the peers, and opnew last.
pub struct Field {
    /// Each allocator's name and the library that is preloaded for it.
    allocators: Vec<(String, PathBuf)>,
    rounds: usize,
}

impl Field {
    pub fn assemble(options: &Options) -> Self {
        let peers = Peer::ALLOCATORS.into_iter().filter(|peer| options.wants_peer(&peer.name()));
        let mut allocators = vec![(GLIBC.to_owned(), PathBuf::new())];
        allocators.extend(peers.filter_map(|peer| Some((peer.name(), peer.path()?))));
        allocators.push((OPNEW.to_owned(), built("libopnew.so")));
        Self { allocators, rounds: options.rounds }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.allocators.iter().map(|(name, _)| name.as_str())
    }

    /// The same job once for each allocator.
    pub fn entries(&self, job: &Run) -> Vec<Run> {
        self.allocators.iter().map(|(_, library)| job.clone().env("LD_PRELOAD", library)).collect()
    }

    /// Races every job, checks that all allocators give the same output, and prints the tables.
    pub fn compare<'a>(&self, heading: &str, jobs: impl IntoIterator<Item = (&'a str, Run)>) {
        let mut seconds = Table::new("seconds", self.names());
        let mut peaks = Table::new("peak MiB", self.names());
        for (name, job) in jobs {
            eprintln!("measuring {name}");
            let samples = race(&self.entries(&job), self.rounds);
            assert_same_output(&samples);
            // The loader only warns about a library that it cannot preload.
            for sample in &samples {
                assert!(!sample.outcome.stderr.contains("LD_PRELOAD"), "{}", sample.outcome);
            }
            seconds.row(name, samples.iter().map(|sample| sample.seconds));
            peaks.row(name, samples.iter().map(|sample| sample.peak_mib));
        }
        if !seconds.is_empty() {
            self.print(heading, &seconds, &peaks);
        }
    }

    fn print(&self, heading: &str, seconds: &Table, peaks: &Table) {
        let others = self.allocators.len() - 1;
        let fastest_other =
            |row: &[f64]| row[..others].iter().copied().fold(f64::INFINITY, f64::min);
        let speedups =
            seconds.with_column("best peer", fastest_other).ratios("time / opnew's", OPNEW);
        let memory = peaks.ratios("peak / glibc's", GLIBC);
        let best =
            self.names().take(others).min_by(|a, b| speedups.mean(a).total_cmp(&speedups.mean(b)));
        let best = best.expect("glibc always runs");
        println!("## {heading}\n\n{seconds:.3}\n{speedups}\n{peaks:.1}\n{memory}");
        println!(
            "opnew is {:.2} times as fast as the best single peer, {best}, in {:.2} times glibc's memory.\n",
            speedups.mean(best),
            memory.mean(OPNEW)
        );
    }
}
