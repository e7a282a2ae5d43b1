//! What the benchmarks share: measurement, tables, peers and real programs.

mod inputs;
mod measure;
mod options;
mod peers;
mod programs;
mod table;

pub use measure::{Sample, assert_same_output, median, race};
pub use options::Options;
pub use peers::Peer;
pub use programs::RealProgram;
pub use table::{Table, geometric_mean};
