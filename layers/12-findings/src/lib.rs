//! Turns the checker's records into findings, and findings into every output format.
//!
//! `collect` resolves and merges what the processes recorded, `explain` puts each finding into words,
//! and the formats lay those words out.
#![forbid(unsafe_code)]

mod collect;
mod explain;
mod finding;
mod json;
mod report;
mod sarif;
mod suppress;
mod text;
pub mod valgrind;
mod words;

pub use collect::{Collector, Selection};
pub use explain::{Explainer, Rerun};
pub use finding::{Crash, Finding, Identity, Kind};
pub use json::write_json;
pub use report::{FailedNew, OutOfMemory, Report};
pub use sarif::write_sarif;
pub use suppress::{BadSuppression, Suppressions, append_suppressions};
pub use text::{Layout, TextWriter};
