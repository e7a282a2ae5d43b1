//! opnew's heap, with no modes and no host.

use crate::{Backend, Release, Request, glibc};
use core::ptr::NonNull;
use opnew_heap::Owned;

pub struct Plain;

impl Backend for Plain {
    #[inline(always)]
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        let (size, align) = (request.size, request.align.max(1));
        if request.zeroed {
            opnew_heap::allocate_zeroed(size, align)
        } else {
            opnew_heap::allocate(size, align)
        }
    }

    #[inline(always)]
    unsafe fn release(block: NonNull<u8>, _: Release) {
        // SAFETY: the caller owns the block, and it goes back to whoever made it.
        unsafe {
            match Owned::find(block) {
                Some(owned) => owned.release(),
                None => glibc::release(block),
            }
        }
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
