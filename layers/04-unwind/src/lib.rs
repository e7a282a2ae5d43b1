//! One stack walker for throws, the checker and the profiler.
//!
//! The unwind tables are decoded once for each return address, into a [`Rule`] of twelve bytes.
//! After that a frame costs one table probe and two loads. Nothing here calls `malloc`, and on
//! glibc 2.35 and later nothing waits for a lock after the first lookup.
#![cfg_attr(not(test), no_std)]

mod cache;
mod cfi;
mod frame;
mod rule;
mod stamp;
mod table;
mod walker;

pub use cache::{Lookup, Site, SiteCache};
pub use cfi::{Bytes, FrameInfo};
pub use frame::{Ceiling, Frame, Registers};
pub use rule::{Obstacle, Rule};
pub use stamp::Stamp;
pub use table::Table;
pub use walker::{Step, Walker, foreign_callers};
