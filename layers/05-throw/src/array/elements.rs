//! An array is built whole or not at all, and destroyed from its last element to its first.
//! A second exception, while the first is still in flight, terminates the program.
//!
//! Every function here is `unsafe` for one reason: the addresses and sizes must be as the ABI
//! describes them. A null constructor, destructor or `release` is skipped.

use crate::guarded::{self, InFlight};
use opnew_sys::{bound_address, stderr};

#[derive(Clone, Copy)]
pub struct Element {
    pub size: usize,
    pub destructor: usize,
}

#[derive(Clone, Copy)]
pub struct Allocator {
    pub allocate: usize,
    /// Is passed the block and its size. Forms that take no size do not look at it.
    pub release: usize,
}

#[derive(Clone, Copy)]
pub struct Array {
    pub start: usize,
    pub count: usize,
    pub element: Element,
}

impl Array {
    /// Allocates and constructs. With `padding`, the word before the array is its cookie: the count.
    pub unsafe fn create(
        count: usize,
        element: Element,
        padding: usize,
        constructor: usize,
        allocator: Allocator,
    ) -> Result<usize, InFlight> {
        let bytes = count.checked_mul(element.size).and_then(|bytes| bytes.checked_add(padding));
        let bytes = bytes.ok_or_else(bad_array_new_length)?;
        // SAFETY: the block has room for the padding and the elements.
        unsafe {
            let block = call_if_given(allocator.allocate, bytes, 0)?;
            if block == 0 {
                return Ok(0);
            }
            let start = block + padding;
            if padding != 0 {
                cookie(start).write_unaligned(count);
            }
            Self { start, count, element }.construct(constructor, 0).inspect_err(|_| {
                must_not_throw(call_if_given(allocator.release, block, bytes));
            })
        }
    }

    /// A copy constructor is also passed the matching element of `source`.
    pub unsafe fn construct(self, constructor: usize, source: usize) -> Result<usize, InFlight> {
        for built in (0..self.count).take_while(|_| constructor != 0) {
            let offset = built * self.element.size;
            // SAFETY: the element is in the array, and those before it have been built.
            unsafe {
                call_if_given(constructor, self.start + offset, source + offset)
                    .inspect_err(|_| Self { count: built, ..self }.clean_up())?;
            }
        }
        Ok(self.start)
    }

    /// If a destructor throws, the other elements are still destroyed.
    pub unsafe fn destroy(self) -> Result<(), InFlight> {
        // SAFETY: the caller's promise.
        let mut outcomes = unsafe { self.destructor_calls() };
        outcomes
            .try_for_each(|outcome| outcome.map(drop))
            .inspect_err(|_| outcomes.for_each(must_not_throw))
    }

    /// Destroys while an exception is in flight.
    pub unsafe fn clean_up(self) {
        // SAFETY: the caller's promise.
        unsafe { self.destructor_calls() }.for_each(must_not_throw);
    }

    unsafe fn destructor_calls(self) -> impl Iterator<Item = Result<usize, InFlight>> {
        let Element { size, destructor } = self.element;
        let indices = (0..self.count).rev().take_while(move |_| destructor != 0);
        // SAFETY: each element is in the array, and is destroyed once.
        indices.map(move |index| unsafe { call_if_given(destructor, self.start + index * size, 0) })
    }

    /// Destroys and releases. The block is released even if a destructor throws.
    pub unsafe fn delete(
        start: usize,
        element: Element,
        padding: usize,
        release: usize,
    ) -> Result<usize, InFlight> {
        if start == 0 {
            return Ok(0);
        }
        // SAFETY: the array came from `create`, or was laid out likewise.
        unsafe {
            let count = if padding == 0 { 0 } else { cookie(start).read_unaligned() };
            let release =
                || call_if_given(release, start - padding, count * element.size + padding);
            Self { start, count, element }.destroy().inspect_err(|_| must_not_throw(release()))?;
            release()
        }
    }
}

fn cookie(start: usize) -> *mut usize {
    (start as *mut usize).wrapping_sub(1)
}

unsafe fn call_if_given(function: usize, first: usize, second: usize) -> Result<usize, InFlight> {
    if function == 0 {
        return Ok(0);
    }
    // SAFETY: the caller's promise.
    unsafe { guarded::call_guarded(guarded::bound_personality(), function, [first, second]) }
}

fn must_not_throw(outcome: Result<usize, InFlight>) {
    if let Err(InFlight(exception)) = outcome {
        guarded::terminate(exception);
    }
}

/// A static link may lack the runtime's thrower. Then `operator new[]` throws the base class.
fn bad_array_new_length() -> InFlight {
    let thrower =
        bound_address!("__cxa_throw_bad_array_new_length").or(bound_address!(defined "_Znam"));
    // SAFETY: the first takes no argument, and the second a size.
    match unsafe { call_if_given(thrower.unwrap_or(0), usize::MAX, 0) } {
        Err(exception) => exception,
        Ok(_) => stderr::die(format_args!("an array's size overflows, and nothing can be thrown")),
    }
}
