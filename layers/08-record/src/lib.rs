//! The part of the checker and the profiler that gets facts out of a process.
//!
//! Stacks and modules are kept in private memory, which a forked child inherits, and are copied to
//! the process's record file when an entry needs them. Every record therefore stands by itself.
//!
//! No fork handler is involved. Locks live in pages that the kernel wipes in the child, and every
//! change to an inherited table ends with the one store that makes it visible.
#![no_std]

mod capture;
mod class;
mod column;
mod footprint;
mod identity;
mod index;
mod log;
mod mapping;
mod maps;
mod memo;
mod modules;
mod per_process;
mod recorder;
mod stacks;

pub use capture::{capture, capture_from, walk_from};
pub use class::inheritance_depth;
pub use column::Column;
pub use footprint::footprint;
pub use index::{Index, mix};
pub use mapping::map_once;
pub use maps::MapsLine;
pub use per_process::PerProcess;
pub use recorder::{Recorder, current, is_busy};
pub use stacks::{MAX_DEPTH, cut_new_stacks, depth, frames, intern, set_depth};
