//! The calling thread's stack, as a number.

use crate::stacks::{MAX_DEPTH, depth, intern};
use opnew_format::StackId;
use opnew_unwind::{Frame, Walker};

/// The stack of the function that this is inlined into.
#[inline(always)]
pub fn capture() -> StackId {
    walk(Frame::here())
}

#[inline(never)]
fn walk(start: Frame) -> StackId {
    let mut addresses = [0; MAX_DEPTH];
    let mut length = 0;
    // SAFETY: `start` is the frame of the caller.
    let walker = unsafe { Walker::new(start) };
    for (slot, address) in addresses[..depth()].iter_mut().zip(walker) {
        *slot = address;
        length += 1;
    }
    intern(&addresses[..length])
}
