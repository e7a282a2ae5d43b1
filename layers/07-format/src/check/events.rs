//! Entries that explain findings, and those of out-of-memory testing.

use zerocopy::{FromBytes, KnownLayout};

use super::Site;
use crate::{Location, StackId};

/// A signal that is about to end the process. The stack starts at the interrupted instruction.
#[derive(Clone, Copy, Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Crash {
    pub signal: i32,
    pub stack: StackId,
    /// The address that faulted, for `SIGSEGV` and `SIGBUS`.
    pub address: u64,
    /// Non-zero if the address lies just under the stack pointer.
    pub stack_overflow: u64,
}

/// An exception that was thrown and caught. Each distinct pair of stacks is written once. The
/// frames that `thrown` has and `caught` lacks are those that the exception left.
#[derive(Clone, Copy, Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Throw {
    pub thrown: StackId,
    pub caught: StackId,
    /// Its `std::type_info`.
    pub type_info: Location,
}

/// A program that was about to be started. If it is checked, it has a later record under `pid`.
#[derive(Clone, Copy, Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Launch {
    /// By `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub pid: u64,
}

/// A call of `operator new`: the first from its stack, or the one that was made to fail.
#[derive(Clone, Copy, Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct NewSite {
    pub site: Site,
    /// Its place among the process's calls, from 1.
    pub ordinal: u64,
    pub size: u64,
    pub stack: StackId,
}
