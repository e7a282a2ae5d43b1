//! The kernel and the loader, as seen from inside `malloc`.
//!
//! Nothing here allocates or changes `errno`. System calls are made directly, because a program
//! may wrap `mmap` or `write` and allocate inside the wrapper.
#![no_std]

pub mod clock;
pub mod descriptor;
pub mod elf;
pub mod environment;
pub mod fork;
pub mod lock;
pub mod pages;
pub mod residency;
pub mod stderr;
pub mod syscall;
pub mod thread;

mod answer;
mod linkage;
mod prefetch;
mod thread_word;

pub use linkage::NoAllocator;
pub use prefetch::prefetch;
