//! The command's half of the profiler.
//!
//! [`collect`] turns the records of a run into a [`Profile`], the one file that `opnew profile`
//! leaves. [`Report`] analyses it, and each module of [`render`] shows that in one way.

pub mod collect;
pub mod render;
pub mod stored;
pub mod trace;
pub mod units;

mod analysis;
mod merge;

pub use analysis::Report;
pub use merge::merge;
pub use stored::Profile;
