//! The allocator as programs meet it: preloaded, linked, and under `opnew run`.

mod command;
mod host;
mod memory;
mod neighbours;
mod options;
mod process;
mod promises;
