//! What `<opnew/opnew.h>` adds to the allocator: pooled blocks, arenas and separate heaps.
//!
//! Where the backend must see every block, an arena or heap is only a list of ordinary blocks.

mod arena;
mod heap;
mod heap_calls;
mod interface;
mod registry;
mod stack;

pub use arena::{Arena, Finisher};
pub use heap::Heap;
pub use heap_calls::HeapCalls;
pub use interface::*;
pub(crate) use registry::{claim, is_listed, may_claim};

use crate::malloc::{pop_any, push};
use crate::{Backend, Form, MIN_ALIGN, Release, Request};
use core::ptr::NonNull;
use opnew_heap::Gate;

/// `struct opnew_usage`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct RegionUsage {
    /// In objects, with their padding.
    pub used_bytes: usize,
    /// In the memory that holds them.
    pub reserved_bytes: usize,
}

/// The backend takes zero for an alignment that every block has.
fn stated(align: usize) -> usize {
    if align > MIN_ALIGN { align } else { 0 }
}

/// A block that a region got from the backend.
#[derive(Clone, Copy)]
struct Held {
    start: NonNull<u8>,
    size: usize,
    align: usize,
}

impl Held {
    fn allocate<B: Backend>(size: usize, align: usize) -> Option<Self> {
        let align = stated(align);
        let cached = (align == 0).then(|| pop_any::<B>(Gate::Main, size)).flatten();
        let start = cached
            .or_else(|| B::allocate(Request { align, ..Request::new(size, Form::Region) }))?;
        Some(Self { start, size, align })
    }

    /// # Safety
    /// It came from `B`, and is not used again.
    unsafe fn release<B: Backend>(self) {
        // SAFETY: the caller's promise.
        unsafe {
            if !push::<B>(Gate::Main, self.start.as_ptr()) {
                B::release(self.start, Release { align: self.align, ..Release::new(Form::Region) });
            }
        }
    }
}
