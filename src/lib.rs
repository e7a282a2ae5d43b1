//! opnew's heap for Rust programs. Depend on this crate with `default-features = false` to leave
//! the command out.
//!
//! ```
//! #[global_allocator]
//! static HEAP: opnew::Global = opnew::Global;
//!
//! let numbers = vec![0u8; 1 << 20];
//! assert!(opnew::usage().live >= numbers.len());
//! ```
#![no_std]

mod arena;
mod global;

pub use arena::Arena;
pub use global::Global;
pub use opnew_abi::{RegionUsage, Usage};

use opnew_abi::{Backend, Production};

/// What the process's heap holds now.
pub fn usage() -> Usage {
    Production::usage()
}

/// Returns all free pages to the kernel, and says how many bytes that was.
pub fn purge() -> usize {
    Production::purge()
}
