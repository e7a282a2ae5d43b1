//! opnew's heap, with none of the production library's modes.

use core::ptr::NonNull;
use opnew_abi::{Backend, Release, Request, glibc};
use opnew_heap::Owned;

pub struct Heap;

impl Backend for Heap {
    #[inline(always)]
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        let allocate =
            if request.zeroed { opnew_heap::allocate_zeroed } else { opnew_heap::allocate };
        allocate(request.size, request.align.max(1))
    }

    #[inline(always)]
    unsafe fn release(block: NonNull<u8>, _: Release) {
        // SAFETY: the caller owns the block, and it goes back to whoever made it.
        unsafe { Owned::find(block).map_or_else(|| glibc::release(block), |owned| owned.release()) }
    }

    #[inline]
    unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: as in `release`.
        unsafe {
            Owned::find(block)
                .map_or_else(|| glibc::resize(block, size), |owned| owned.resize(size))
        }
    }

    #[inline(always)]
    unsafe fn usable_size(block: NonNull<u8>) -> usize {
        // SAFETY: as in `release`.
        Owned::find(block).map_or_else(|| unsafe { glibc::usable_size(block) }, Owned::usable_size)
    }
}
