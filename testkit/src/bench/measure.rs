//! Measures wall time and peak memory, with the contenders taking turns.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::{Build, Outcome, Run, cache};

static STOPWATCH: LazyLock<PathBuf> =
    LazyLock::new(|| Build::new("testkit/programs/stopwatch.c").link_flags(["-static"]).compile());

/// One measured run, or the medians of several.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Wall time from `fork` to exit.
    pub seconds: f64,
    /// The highest resident size of any one process in the tree, in MiB.
    pub peak_mib: f64,
    /// The status and output; death by a signal shows as 128 plus its number.
    pub outcome: Outcome,
    output_digest: u64,
}

impl Run {
    /// Runs the program once, whatever its status.
    pub fn measure(&self) -> Sample {
        if let Some(product) = self.product.as_ref().filter(|product| product.exists()) {
            fs::remove_dir_all(product).expect("the last run's files can be removed");
        }
        let report = tempfile::NamedTempFile::new().expect("a temporary file");
        let outcome = self.clone().wrapped_in(&Run::new(&*STOPWATCH).arg(report.path())).output();
        let report = fs::read_to_string(report).expect("the report can be read back");
        let figures: Vec<f64> = report.split(' ').flat_map(str::parse).collect();
        let [seconds, peak_kib] = figures[..] else { panic!("no measurement of {outcome}") };
        let output_digest =
            cache::digest((&outcome.stdout, self.product.as_deref().map(tree_digest)));
        Sample { seconds, peak_mib: peak_kib / 1024.0, outcome, output_digest }
    }
}

/// Measures every run `rounds` times and gives each one's medians, with its last outcome.
///
/// Each round starts with the next contender, so that drift in the machine's speed favours none.
pub fn race(runs: &[Run], rounds: usize) -> Vec<Sample> {
    let mut samples = vec![Vec::new(); runs.len()];
    for round in 0..rounds {
        for turn in 0..runs.len() {
            let contender = (round + turn) % runs.len();
            samples[contender].push(runs[contender].measure());
        }
    }
    samples.iter().map(|rounds| summarize(rounds)).collect()
}

/// Asserts that every contender succeeded, with the same standard output and the same written files.
#[track_caller]
pub fn assert_same_output(samples: &[Sample]) {
    for Sample { outcome, output_digest, .. } in samples {
        assert!(outcome.status.success(), "failed: {outcome}");
        let first = &samples[0];
        assert!(
            *output_digest == first.output_digest,
            "the output of\n  {}\ndiffers from that of\n  {}",
            outcome.command,
            first.outcome.command
        );
    }
}

/// The middle value, or the mean of the middle two.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn summarize(rounds: &[Sample]) -> Sample {
    let last = rounds.last().expect("a race has at least one round");
    for sample in rounds {
        assert!(
            sample.outcome.status == last.outcome.status,
            "the status varies:\n{}\n{}",
            sample.outcome,
            last.outcome
        );
    }
    Sample {
        seconds: median(rounds.iter().map(|sample| sample.seconds)),
        peak_mib: median(rounds.iter().map(|sample| sample.peak_mib)),
        ..last.clone()
    }
}

fn tree_digest(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().fold(0, |sum, entry| sum ^ tree_digest(&entry.path())),
        Err(_) => cache::digest((path, fs::read(path).expect("the program wrote its files"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peak_memory_is_the_program_s_own() {
        let ballast = std::hint::black_box(vec![1u8; 64 << 20]);
        assert!(Run::new("true").measure().peak_mib < 8.0);
        let filler = Run::new("dd").args(["if=/dev/zero", "of=/dev/null", "bs=32M", "count=1"]);
        assert!((32.0..40.0).contains(&filler.measure().peak_mib));
        drop(ballast);
    }

    #[test]
    #[should_panic(expected = "differs")]
    fn different_output_is_noticed() {
        assert_same_output(&race(&["a", "b"].map(|word| Run::new("echo").arg(word)), 1));
    }
}
