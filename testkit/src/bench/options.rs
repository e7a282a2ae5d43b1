//! The command line that every benchmark takes.

use clap::Parser;

/// Runs a benchmark. Pass these after `cargo bench --bench NAME --`.
#[derive(Clone, Debug, Parser)]
pub struct Options {
    /// Run only the rows or groups whose name contains one of these words
    rows: Vec<String>,
    /// Race only against these peers
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    with: Vec<String>,
    /// How often each contender runs; the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    pub rounds: usize,
    /// Multiplies the amount of work
    #[arg(long, default_value_t = 1.0)]
    pub scale: f64,
    /// Threads for each workload, in place of its own number
    #[arg(long)]
    pub threads: Option<usize>,
    /// Cargo passes this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    /// Reads the process's arguments.
    pub fn from_args() -> Self {
        Self::parse()
    }

    /// Whether the row `name` of `group` was asked for.
    pub fn wants(&self, group: &str, name: &str) -> bool {
        self.rows.is_empty()
            || self.rows.iter().any(|word| group.contains(word) || name.contains(word))
    }

    /// Whether the peer `name` was asked for.
    pub fn wants_peer(&self, name: &str) -> bool {
        self.with.is_empty() || self.with.iter().any(|wanted| wanted == name)
    }
}
