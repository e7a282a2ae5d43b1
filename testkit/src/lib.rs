//! Compiles, runs and measures the programs that opnew's tests and benchmarks use.
//!
//! A step that goes wrong panics with the command and its output, which fails the test that asked for it.
//!
//! ```no_run
//! use opnew_testkit::{Build, Run, Toolchain};
//!
//! let program = Build::new("examples/demo.cpp").toolchain(Toolchain::ClangLibcxx).compile();
//! let outcome = Run::under(["run", "--stats"], &program).succeeds();
//! assert!(outcome.stat("allocations") > 0);
//! ```

pub mod bench;
mod build;
mod cache;
mod outcome;
pub mod packages;
mod paths;
mod run;
pub mod sandbox;
mod toolchain;

pub use build::{Build, Link};
pub use outcome::Outcome;
pub use paths::{built, opnew, repo, scratch};
pub use run::Run;
pub use toolchain::Toolchain;
