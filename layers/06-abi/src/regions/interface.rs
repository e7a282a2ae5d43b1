//! The calls of `opnew.h` that can fail as `operator new` does. Each may throw, so it comes last
//! in its caller. Their pointers must be valid as the header describes.
#![allow(clippy::missing_safety_doc)]

use super::arena::Finisher;
use super::{Arena, claim, stated};
use crate::malloc::pop_any;
use crate::operators::{Variant, Wanted, until_allocated};
use crate::{Backend, Form, MIN_ALIGN, Release, Request};
use core::ptr::{self, NonNull, null_mut};
use opnew_heap::Gate;

/// `enum opnew_on_failure`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct OnFailure(u32);

impl OnFailure {
    #[inline]
    pub(super) fn variant(self) -> Variant {
        Variant::ALIGNED.and(if self.0 == 0 { Variant::PLAIN } else { Variant::NOTHROW })
    }
}

#[inline]
pub(super) fn pointer<T>(found: Option<NonNull<T>>) -> *mut u8 {
    found.map_or(null_mut(), |found| found.as_ptr().cast())
}

#[inline(always)]
pub fn pool_allocate<B: Backend>(size: usize, align: usize, on_failure: OnFailure) -> *mut u8 {
    #[inline(never)]
    extern "C" fn attempt<B: Backend>(
        size: usize,
        align: usize,
        variant: Variant,
        _: usize,
    ) -> *mut u8 {
        let cached = (align <= MIN_ALIGN).then(|| pop_any::<B>(Gate::Main, size)).flatten();
        let (align, nothrow) = (stated(align), variant.is(Variant::NOTHROW));
        pointer(
            cached.or_else(|| {
                B::allocate(Request { align, nothrow, ..Request::new(size, Form::Pool) })
            }),
        )
    }
    until_allocated(Wanted { size, align, variant: on_failure.variant(), context: 0 }, attempt::<B>)
}

#[inline(always)]
pub unsafe fn pool_release<B: Backend>(block: *mut u8, size: usize, align: usize) {
    // SAFETY: the caller gives the block up.
    unsafe {
        if !(B::CACHED && Gate::Main.push(block))
            && let Some(block) = NonNull::new(block)
        {
            B::release(
                block,
                claim(block, Release { size, align: stated(align), form: Form::Pool }),
            );
        }
    }
}

pub unsafe fn pool_release_wiped<B: Backend>(block: *mut u8, size: usize, align: usize) {
    // SAFETY: the caller gives the block up. The whole of it, since `size` may be a base class's.
    unsafe {
        if let Some(block) = NonNull::new(block) {
            block.write_bytes(0, B::usable_size(block));
            core::hint::black_box(block);
        }
        pool_release::<B>(block, size, align);
    }
}

#[inline(always)]
pub fn arena_allocate<B: Backend>(
    arena: &Arena<B>,
    size: usize,
    align: usize,
    on_failure: OnFailure,
) -> *mut u8 {
    extern "C" fn attempt<B: Backend>(
        size: usize,
        align: usize,
        _: Variant,
        arena: usize,
    ) -> *mut u8 {
        // SAFETY: the context is the arena.
        pointer(unsafe { &*(arena as *const Arena<B>) }.allocate(size.max(1), align))
    }
    let context = ptr::from_ref(arena) as usize;
    until_allocated(Wanted { size, align, variant: on_failure.variant(), context }, attempt::<B>)
}

#[inline(always)]
pub unsafe fn arena_defer<B: Backend>(
    arena: &Arena<B>,
    finisher: &Finisher,
    on_failure: OnFailure,
) -> *mut u8 {
    extern "C" fn attempt<B: Backend>(
        finisher: usize,
        _: usize,
        _: Variant,
        arena: usize,
    ) -> *mut u8 {
        // SAFETY: the finisher travels in place of a size, and the caller vouches for it.
        let noted = unsafe { (*(arena as *const Arena<B>)).defer(*(finisher as *const Finisher)) };
        noted.map_or(null_mut(), |()| arena as *mut u8)
    }
    let (size, context) = (ptr::from_ref(finisher) as usize, ptr::from_ref(arena) as usize);
    until_allocated(Wanted { size, align: 1, variant: on_failure.variant(), context }, attempt::<B>)
}
