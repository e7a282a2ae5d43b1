//! The profiler and the tracer, as they run inside a process.
//!
//! Both are a [`Backend`](opnew_abi::Backend) around the heap, and watch exceptions as an
//! [`Observer`](opnew_throw::Observer). They deal in addresses only: the command finds the names.
#![no_std]

mod clock;
mod ledger;
mod profiler;
mod resident;
mod sampler;
mod settings;
mod thread;
mod tool;
mod tracer;
mod tracked;
mod trailer;

pub use tool::{Tool, finish, start};
