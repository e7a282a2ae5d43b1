//! The 20 replaceable forms of `operator new` and `operator delete`.

mod bad_alloc;
mod catching;
mod failure;
mod runtime;

pub(crate) use failure::{Wanted, until_allocated};

use crate::malloc::{pop, pop_aligned, pop_any, push, push_wiped};
use crate::regions::claim;
use crate::replacements::{self, Operator};
use crate::{Backend, Form, Release, Request, shadowed};
use core::ptr::{NonNull, null_mut};
use opnew_heap::Gate;

/// Which of the forms was called, in a word that assembly can pass along.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Variant(u32);

impl Variant {
    pub const PLAIN: Self = Self(0);
    pub const ARRAY: Self = Self(1);
    pub const ALIGNED: Self = Self(2);
    pub const NOTHROW: Self = Self(4);
    pub const SIZED: Self = Self(8);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub const fn is(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    fn form(self) -> Form {
        if self.is(Self::ARRAY) { Form::NewArray } else { Form::New }
    }

    /// The program's own operator that the standard's version of this form would call.
    #[inline]
    fn forwards_to(self, operator: Operator) -> Option<usize> {
        let aligned = self.is(Self::ALIGNED);
        let is_derived = self.is(Self::NOTHROW.and(Self::SIZED));
        let array = (self.is(Self::ARRAY) && is_derived).then(|| operator.replaced(true, aligned));
        let single =
            || (self.is(Self::ARRAY) || is_derived).then(|| operator.replaced(false, aligned));
        array.flatten().or_else(|| single().flatten())
    }
}

/// A form ignores the arguments that it does not have, and never reads its `std::nothrow_t`.
type NewFunction = unsafe extern "C" fn(usize, usize) -> *mut u8;
type DeleteFunction = unsafe extern "C" fn(*mut u8, usize, usize);

/// Call this last: an exception may leave it, and no Rust frame should be there to see it.
#[inline(always)]
pub fn new<B: Backend>(size: usize, align: usize, variant: Variant) -> *mut u8 {
    #[inline(never)]
    extern "C" fn other_sizes<B: Backend>(size: usize, variant: Variant) -> *mut u8 {
        let cached = pop_any::<B>(Gate::Operators, size);
        cached.map_or_else(|| new_uncached::<B>(size, 0, variant), NonNull::as_ptr)
    }
    if variant.is(Variant::ALIGNED) {
        let cached = pop_aligned::<B>(Gate::Operators, size, align);
        return cached.map_or_else(|| new_uncached::<B>(size, align, variant), NonNull::as_ptr);
    }
    pop::<B>(Gate::Operators, size).map_or_else(|| other_sizes::<B>(size, variant), NonNull::as_ptr)
}

#[inline(never)]
extern "C" fn new_uncached<B: Backend>(size: usize, align: usize, variant: Variant) -> *mut u8 {
    let wanted = Wanted { size, align, variant, context: 0 };
    if !replacements::any() {
        return until_allocated(wanted, ask_backend::<B>);
    }
    let same_form = shadowed::form(Operator::New, variant.0 as usize);
    match same_form.or_else(|| variant.forwards_to(Operator::New)) {
        Some(own) if variant.is(Variant::NOTHROW) && same_form.is_none() => {
            catching::call(own, size, align).unwrap_or(null_mut())
        }
        // SAFETY: this is the program's `operator new`.
        Some(own) => unsafe { core::mem::transmute::<usize, NewFunction>(own)(size, align) },
        None if replacements::replacements().malloc => until_allocated(wanted, ask_programs_malloc),
        None => until_allocated(wanted, ask_backend::<B>),
    }
}

#[inline(never)]
extern "C" fn ask_backend<B: Backend>(
    size: usize,
    align: usize,
    variant: Variant,
    _: usize,
) -> *mut u8 {
    let nothrow = variant.is(Variant::NOTHROW);
    let block = B::allocate(Request { align, nothrow, ..Request::new(size, variant.form()) });
    block.map_or(null_mut(), NonNull::as_ptr)
}

/// What the C++ runtimes do, and so what a program with its own `malloc` expects.
extern "C" fn ask_programs_malloc(
    size: usize,
    align: usize,
    variant: Variant,
    _: usize,
) -> *mut u8 {
    // SAFETY: both take any size.
    unsafe {
        if !variant.is(Variant::ALIGNED) {
            return replacements::bound_malloc()(size.max(1));
        }
        let size = size.max(1).checked_next_multiple_of(align);
        size.map_or(null_mut(), |size| replacements::bound_aligned_alloc()(align, size))
    }
}

/// # Safety
/// `block` is null or live, and is not used again.
#[inline(always)]
pub unsafe fn delete<B: Backend>(block: *mut u8, size: usize, align: usize, variant: Variant) {
    // SAFETY: the caller gives the block up.
    unsafe {
        if !push::<B>(Gate::Operators, block) {
            delete_uncached::<B>(block, size, align, variant);
        }
    }
}

#[inline(never)]
unsafe extern "C" fn delete_uncached<B: Backend>(
    block: *mut u8,
    size: usize,
    align: usize,
    variant: Variant,
) {
    // SAFETY: the caller gives the block up, and it goes where `new_uncached` got it.
    unsafe {
        if push_wiped::<B>(block) {
            return;
        }
        if replacements::any() {
            let same_form = shadowed::form(Operator::Delete, variant.0 as usize);
            if let Some(own) = same_form.or_else(|| variant.forwards_to(Operator::Delete)) {
                let second =
                    if same_form.is_some() && variant.is(Variant::SIZED) { size } else { align };
                return core::mem::transmute::<usize, DeleteFunction>(own)(block, second, align);
            }
            if replacements::replacements().malloc {
                return replacements::bound_free()(block);
            }
        }
        if let Some(block) = NonNull::new(block) {
            B::release(block, claim(block, Release { size, align, form: variant.form() }));
        }
    }
}
