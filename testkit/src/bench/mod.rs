//! What the benchmarks share: measurement, tables, peers and real programs.

mod inputs;
mod loads;
mod measure;
mod options;
mod peers;
mod programs;
mod table;

pub use loads::compare_under_loads;
pub use measure::{Sample, assert_same_output, median, race};
pub use options::Options;
pub use peers::Peer;
pub use programs::RealProgram;
pub use table::{Table, geometric_mean};
