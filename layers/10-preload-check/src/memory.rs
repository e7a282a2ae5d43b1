//! `memcpy` and its kin, with their ranges checked.

use core::ffi::c_int;

use opnew_check::range;
use opnew_format::check::{Access, Call};

use crate::unchecked;

/// Defines C functions. In each body `$call` is the function's name, for reports.
macro_rules! export {
    ($call:ident; $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            static $call: opnew_format::check::Call = opnew_format::check::Call::new(stringify!($name));
            // SAFETY: the caller keeps the C function's contract, or is told that it does not.
            unsafe { $body }
        }
    )*};
}
pub(crate) use export;

/// Defines the forms that `_FORTIFY_SOURCE` calls, which also take the destination's capacity.
///
/// The checker reports an overrun of a heap block, and says more. Any other aborts as it would have.
macro_rules! fortified {
    ($(fn $name:ident = $plain:ident($to:ident: *mut $unit:ty $(, $argument:ident: $type:ty)*) writing $needed:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($to: *mut $unit, $($argument: $type,)* capacity: usize) -> *mut $unit {
            // SAFETY: the caller keeps the C function's contract.
            unsafe {
                $crate::memory::insist_on_capacity($to, $needed, capacity);
                $plain($to $(, $argument)*)
            }
        }
    )*};
}
pub(crate) use fortified;

#[inline(always)]
pub fn insist_on_capacity<T>(to: *mut T, needed: usize, capacity: usize) {
    unsafe extern "C" {
        safe fn __chk_fail() -> !;
    }
    if needed > capacity && bytes::<T>(needed) <= range::room(to as usize) {
        __chk_fail();
    }
}

#[inline(always)]
pub fn bytes<T>(count: usize) -> usize {
    count.saturating_mul(size_of::<T>())
}

/// # Safety
/// As for `memmove`, where the ranges are not in the heap.
#[inline(always)]
pub unsafe fn copy<T>(to: *mut T, from: *const T, count: usize, call: &'static Call) -> *mut T {
    // Apart, so that a good call saves no registers.
    #[cold]
    unsafe fn report(to: *mut u8, from: *const u8, length: usize, call: &'static Call) -> *mut u8 {
        let readable = range::check(from as usize, length, Access::Read, call);
        let writable = range::check(to as usize, length, Access::Write, call);
        // SAFETY: the caller's promise.
        unsafe { unchecked::copy(to, from, readable.min(writable)) }
    }
    let (to, from, length) = (to.cast(), from.cast(), bytes::<T>(count));
    // SAFETY: the caller's promise.
    unsafe {
        if range::fits(from as usize, length) && range::fits(to as usize, length) {
            unchecked::copy(to, from, length).cast()
        } else {
            report(to, from, length, call).cast()
        }
    }
}

/// # Safety
/// As for `memset`, where the range is not in the heap.
#[inline(always)]
pub unsafe fn fill(to: *mut u8, byte: c_int, length: usize, call: &'static Call) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe { unchecked::fill(to, byte, range::check(to as usize, length, Access::Write, call)) }
}

type Compare = unsafe fn(*const u8, *const u8, usize) -> c_int;

/// A comparison that is settled within both blocks has read nothing that it should not, however
/// long its limit. `ends_within` says whether it stops in the given number of equal bytes.
#[inline(always)]
pub unsafe fn compare(
    [left, right]: [*const u8; 2],
    limit: usize,
    routine: Compare,
    ends_within: impl FnOnce(usize) -> bool,
    call: &'static Call,
) -> c_int {
    let room = range::room(left as usize).min(range::room(right as usize));
    // SAFETY: the caller's promise.
    unsafe {
        if limit <= room {
            return routine(left, right, limit);
        }
        match routine(left, right, room) {
            0 if !ends_within(room) => {
                for side in [left, right] {
                    range::check(side as usize, room + 1, Access::Read, call);
                }
                routine(left, right, limit)
            }
            order => order,
        }
    }
}

#[inline(always)]
unsafe fn compare_bytes(
    left: *const u8,
    right: *const u8,
    length: usize,
    call: &'static Call,
) -> c_int {
    #[cold]
    unsafe fn past_a_block(
        left: *const u8,
        right: *const u8,
        length: usize,
        call: &'static Call,
    ) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { compare([left, right], length, unchecked::compare, |_| false, call) }
    }
    // SAFETY: the caller's promise.
    unsafe {
        if range::fits(left as usize, length) && range::fits(right as usize, length) {
            unchecked::compare(left, right, length)
        } else {
            past_a_block(left, right, length, call)
        }
    }
}

export! {
    CALL;
    fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 { copy(to, from, length, &CALL) }
    fn memmove(to: *mut u8, from: *const u8, length: usize) -> *mut u8 { copy(to, from, length, &CALL) }
    fn mempcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
        copy(to, from, length, &CALL).wrapping_add(length)
    }
    fn wmemcpy(to: *mut u32, from: *const u32, count: usize) -> *mut u32 { copy(to, from, count, &CALL) }
    fn wmemmove(to: *mut u32, from: *const u32, count: usize) -> *mut u32 { copy(to, from, count, &CALL) }
    fn memset(to: *mut u8, byte: c_int, length: usize) -> *mut u8 { fill(to, byte, length, &CALL) }
    fn bzero(to: *mut u8, length: usize) -> *mut u8 { fill(to, 0, length, &CALL) }
    fn memcmp(left: *const u8, right: *const u8, length: usize) -> c_int { compare_bytes(left, right, length, &CALL) }
    fn bcmp(left: *const u8, right: *const u8, length: usize) -> c_int { compare_bytes(left, right, length, &CALL) }
}

fortified! {
    fn __memcpy_chk = memcpy(to: *mut u8, from: *const u8, length: usize) writing length;
    fn __memmove_chk = memmove(to: *mut u8, from: *const u8, length: usize) writing length;
    fn __mempcpy_chk = mempcpy(to: *mut u8, from: *const u8, length: usize) writing length;
    fn __wmemcpy_chk = wmemcpy(to: *mut u32, from: *const u32, count: usize) writing count;
    fn __wmemmove_chk = wmemmove(to: *mut u32, from: *const u32, count: usize) writing count;
    fn __memset_chk = memset(to: *mut u8, byte: c_int, length: usize) writing length;
}
