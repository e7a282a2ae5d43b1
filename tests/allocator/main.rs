//! The allocator as programs meet it: preloaded, linked, and under `opnew run`.

mod command;
mod header;
mod host;
mod memory;
mod neighbours;
mod options;
mod process;
mod promises;
