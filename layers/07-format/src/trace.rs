//! How a traced process hands an event to the command, and waits until it is printed.
//!
//! Waiting keeps the trace in step with the program's own output.

use crate::StackId;
use crate::profile::Origin;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32};
use serde::{Deserialize, Serialize};
use zerocopy::FromBytes;

/// The process id of the `opnew trace` that listens. Unset, the library profiles.
pub const LISTENER_VARIABLE: &str = "OPNEW_TRACE_LISTENER";
/// Smaller blocks are not traced.
pub const MIN_SIZE_VARIABLE: &str = "OPNEW_TRACE_MIN_SIZE";
/// Mangled types are cut to this length.
pub const MAX_TYPE_NAME: usize = 1024;
/// Enough for any encoded [`Event`].
pub const MESSAGE_SIZE: usize = MAX_TYPE_NAME + 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event<'a> {
    /// Counts from 1 in each process.
    pub thread: u16,
    stack: u32,
    #[serde(borrow)]
    pub action: Action<'a>,
}

impl<'a> Event<'a> {
    pub fn new(thread: u16, stack: StackId, action: Action<'a>) -> Self {
        Self { thread, stack: stack.get(), action }
    }

    pub fn stack(&self) -> StackId {
        StackId::from_raw(self.stack)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action<'a> {
    Allocate {
        origin: Origin,
        /// 0 if the request failed.
        address: u64,
        size: u64,
        /// 0 if the program named none.
        align: u64,
        nothrow: bool,
    },
    Release {
        origin: Origin,
        address: u64,
        /// What a sized form was given.
        size: Option<u64>,
        align: u64,
        /// The last word of each of the [`cookie_sizes`], where an array keeps its length.
        cookies: [u64; 2],
    },
    Exception {
        stage: Stage,
        object: u64,
        mangled_type: &'a [u8],
    },
}

/// The sizes that the cookie of an array can have, given the alignment that its `delete[]` named.
pub fn cookie_sizes(align: u64) -> [u64; 2] {
    [8, align.max(16)]
}

/// The steps in the life of an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Thrown,
    Rethrown,
    Caught,
    Destroyed,
}

/// What the command tells the process about an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Answer {
    Shown = 2,
    /// Nothing that this stack allocates will be shown.
    Muted = 3,
}

/// The root area of a traced process's record.
#[repr(C)]
#[derive(FromBytes)]
pub struct Mailbox {
    /// [`Mailbox::POSTED`], or the last [`Answer`]. The process sleeps on it.
    pub state: AtomicU32,
    message: [AtomicU8; MESSAGE_SIZE],
}

impl Mailbox {
    pub const POSTED: u32 = 1;

    pub fn post(&self, event: &Event) {
        let mut buffer = [0; MESSAGE_SIZE];
        let encoded = postcard::to_slice(event, &mut buffer).map_or(&[][..], |encoded| encoded);
        self.message.iter().zip(encoded).for_each(|(slot, &byte)| slot.store(byte, Relaxed));
        self.state.store(Self::POSTED, Release);
    }

    pub fn is_posted(&self) -> bool {
        self.state.load(Acquire) == Self::POSTED
    }

    /// The posted event, which borrows from `buffer`.
    pub fn read<'a>(&self, buffer: &'a mut [u8; MESSAGE_SIZE]) -> Option<Event<'a>> {
        buffer.iter_mut().zip(&self.message).for_each(|(byte, slot)| *byte = slot.load(Relaxed));
        postcard::from_bytes(buffer).ok()
    }

    pub fn answer(&self, answer: Answer) {
        self.state.store(answer as u32, Release);
    }
}
