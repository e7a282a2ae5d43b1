//! C++ exceptions: a fast path in front of the system unwinder, storage that outlasts the heap,
//! and the ABI's array helpers.
//!
//! The C++ runtime keeps its own `__cxa_throw` and `__cxa_begin_catch`. A throw arrives in
//! `entry`, which offers it to `fast`, and jumps to `system` if that declines.
#![cfg_attr(not(test), no_std)]

mod array;
mod entry;
mod exception;
mod export;
mod fast;
mod guarded;
mod observer;
mod settings;
mod statistics;
mod storage;
mod system;

pub use exception::Exception;
pub use guarded::{InFlight, call_guarded};
pub use observer::Observer;
pub use settings::{Settings, configure};
pub use statistics::statistics;
pub use storage::{allocate_exception, allocate_thread_state, release_reserved};
pub use system::is_cxx_runtime;

/// What [`export_exceptions`] refers to.
#[doc(hidden)]
pub mod exported {
    pub mod array {
        pub use crate::array::*;
    }
    pub use crate::entry::{BeginCatch, Raise, Resume, Rethrow, entry};
    pub use crate::observer::Unobserved;
    pub use crate::storage::{allocate_dependent_exception, allocate_exception};
}
