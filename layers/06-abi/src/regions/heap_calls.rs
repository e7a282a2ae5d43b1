//! The calls of `opnew.h` for separate heaps, as a table that another copy of opnew can borrow.

use super::interface::pointer;
use super::{Heap, OnFailure, RegionUsage};
use crate::Backend;
use crate::operators::{Variant, Wanted, until_allocated};
use core::ptr::{self, NonNull};

#[repr(C)]
pub struct HeapCalls {
    pub create: extern "C" fn(OnFailure) -> *mut u8,
    pub allocate: extern "C" fn(&Heap, usize, usize, OnFailure) -> *mut u8,
    pub reset: unsafe extern "C" fn(&Heap),
    pub destroy: unsafe extern "C" fn(NonNull<Heap>),
    pub usage: extern "C" fn(&Heap) -> RegionUsage,
}

impl HeapCalls {
    pub const fn of<B: Backend>() -> Self {
        Self {
            create: create::<B>,
            allocate: allocate::<B>,
            reset: Heap::reset::<B>,
            destroy: Heap::destroy::<B>,
            usage: Heap::usage,
        }
    }

    /// Makes `call` with the table that serves `B`. With its own, the call is direct.
    #[inline(always)]
    pub fn with<B: Backend, T>(call: impl FnOnce(&Self) -> T) -> T {
        match B::borrowed_heaps() {
            Some(borrowed) => call(borrowed),
            None => call(&Self::of::<B>()),
        }
    }
}

extern "C" fn create<B: Backend>(on_failure: OnFailure) -> *mut u8 {
    extern "C" fn attempt<B: Backend>(_: usize, _: usize, _: Variant, _: usize) -> *mut u8 {
        pointer(Heap::create::<B>())
    }
    until_allocated(
        Wanted { size: 0, align: 1, variant: on_failure.variant(), context: 0 },
        attempt::<B>,
    )
}

#[inline(always)]
extern "C" fn allocate<B: Backend>(
    heap: &Heap,
    size: usize,
    align: usize,
    on_failure: OnFailure,
) -> *mut u8 {
    extern "C" fn attempt<B: Backend>(
        size: usize,
        align: usize,
        _: Variant,
        heap: usize,
    ) -> *mut u8 {
        // SAFETY: the context is the heap.
        pointer(unsafe { &*(heap as *const Heap) }.allocate::<B>(size, align))
    }
    let context = ptr::from_ref(heap) as usize;
    until_allocated(Wanted { size, align, variant: on_failure.variant(), context }, attempt::<B>)
}
