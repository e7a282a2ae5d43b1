//! What the in-process tools write and the command reads.
//!
//! Each process writes one record file: a [`Header`], the tool's root area, then a log of entries.
//! Both sides come from the same build, so these layouts may change freely. Only the stored
//! profile, which the command writes, has to stay readable.
#![no_std]
#![forbid(unsafe_code)]

pub mod check;
pub mod profile;
pub mod trace;

mod file;
mod module;
mod stack;

pub use file::*;
pub use module::*;
pub use stack::*;
