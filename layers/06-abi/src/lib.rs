//! What C and C++ promise of `malloc` and `operator new`, over any [`Backend`].
//!
//! A library gets all of its allocation symbols from [`export_allocator!`].
#![no_std]

pub mod malloc;
pub mod operators;

mod backend;
mod export;
mod foreign;
mod host;
mod plain;
mod production;
mod regions;
mod replacements;
mod shadowed;

pub use backend::{Backend, Form, MIN_ALIGN, Release, Request};
pub use foreign::{glibc, incumbent::is_rivals_call, preload::Preload};
pub use host::greet_linked_copy;
pub use opnew_heap::Usage;
pub use plain::Plain;
pub use production::Production;
pub use regions::{Arena, RegionUsage};
pub use replacements::{Replacements, owns_free, replacements};

/// For the export macros.
#[doc(hidden)]
pub mod exported {
    pub use crate::foreign::handles::before_opening;
    pub use crate::host::Host;
    pub use crate::malloc::*;
    pub use crate::operators::{Variant, delete, new};
    pub use crate::regions::*;
    pub use core::ffi::c_int;
    pub use libc::{FILE, mallinfo as Mallinfo, mallinfo2 as Mallinfo2};
}
