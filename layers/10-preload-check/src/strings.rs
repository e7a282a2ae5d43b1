//! The string functions, narrow and wide, each as a checked length and a checked copy.

use core::ffi::{c_int, c_void};

use opnew_check::range;
use opnew_format::check::{Access, Call};

use crate::memory::{bytes, compare, export, fortified};
use crate::unchecked;

/// Longer than any string, and safe to add to any address.
const UNLIMITED: usize = 1 << 56;

trait Unit: Sized {
    /// # Safety
    /// As for `strnlen`.
    unsafe fn length(text: *const Self, limit: usize) -> usize;
}

impl Unit for u8 {
    #[inline(always)]
    unsafe fn length(text: *const Self, limit: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { unchecked::text_length(text, limit) }
    }
}

impl Unit for u32 {
    #[inline(always)]
    unsafe fn length(text: *const Self, limit: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { unchecked::wide_length(text, limit) }
    }
}

/// `strnlen`. The report comes before the first bad read, which may be the program's last act.
#[inline(always)]
unsafe fn length<T: Unit>(text: *const T, limit: usize, call: &'static Call) -> usize {
    let room = range::room(text as usize) / size_of::<T>();
    // SAFETY: the caller's promise.
    unsafe {
        let within = T::length(text, limit.min(room));
        if within < room || within == limit {
            return within;
        }
        range::check(text as usize, bytes::<T>(room + 1), Access::Read, call);
        T::length(text, limit)
    }
}

/// Writes `count` units of `from`, and zeros up to `total`. Returns the end of what was copied.
#[inline(always)]
unsafe fn write<T>(
    to: *mut T,
    from: *const T,
    count: usize,
    total: usize,
    call: &'static Call,
) -> *mut T {
    let allowed = range::check(to as usize, bytes::<T>(total), Access::Write, call);
    let copied = bytes::<T>(count).min(allowed);
    // SAFETY: the caller's promise.
    unsafe {
        unchecked::copy(to.cast(), from.cast(), copied);
        unchecked::fill(to.cast::<u8>().add(copied), 0, allowed - copied);
    }
    to.wrapping_add(count)
}

/// Copies at most `limit` units, and a terminator.
#[inline(always)]
unsafe fn copy<T: Unit>(to: *mut T, from: *const T, limit: usize, call: &'static Call) -> *mut T {
    // SAFETY: the caller's promise.
    unsafe {
        let count = length(from, limit, call);
        write(to, from, count, count + 1, call)
    }
}

/// Fills exactly `total` units, as `strncpy` does.
unsafe fn copy_padded<T: Unit>(
    to: *mut T,
    from: *const T,
    total: usize,
    call: &'static Call,
) -> *mut T {
    // SAFETY: the caller's promise.
    unsafe { write(to, from, length(from, total, call), total, call) }
}

unsafe fn append<T: Unit>(to: *mut T, from: *const T, limit: usize, call: &'static Call) -> *mut T {
    // SAFETY: the caller's promise.
    unsafe { copy(to.add(length(to, UNLIMITED, call)), from, limit, call) };
    to
}

#[inline(always)]
unsafe fn order(left: *const u8, right: *const u8, limit: usize, call: &'static Call) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        compare(
            [left, right],
            limit,
            unchecked::compare_text,
            |room| u8::length(left, room) < room,
            call,
        )
    }
}

nexts!(PUTS = c"puts", FPUTS = c"fputs", STRDUP = c"strdup");

export! {
    CALL;
    fn strlen(text: *const u8) -> usize { length(text, UNLIMITED, &CALL) }
    fn wcslen(text: *const u32) -> usize { length(text, UNLIMITED, &CALL) }
    fn strnlen(text: *const u8, limit: usize) -> usize { length(text, limit, &CALL) }
    fn strcmp(left: *const u8, right: *const u8) -> c_int { order(left, right, UNLIMITED, &CALL) }
    fn strncmp(left: *const u8, right: *const u8, limit: usize) -> c_int { order(left, right, limit, &CALL) }
    fn stpcpy(to: *mut u8, from: *const u8) -> *mut u8 { copy(to, from, UNLIMITED, &CALL) }
    fn strcpy(to: *mut u8, from: *const u8) -> *mut u8 { copy(to, from, UNLIMITED, &CALL); to }
    fn wcscpy(to: *mut u32, from: *const u32) -> *mut u32 { copy(to, from, UNLIMITED, &CALL); to }
    fn stpncpy(to: *mut u8, from: *const u8, total: usize) -> *mut u8 { copy_padded(to, from, total, &CALL) }
    fn strncpy(to: *mut u8, from: *const u8, total: usize) -> *mut u8 { copy_padded(to, from, total, &CALL); to }
    fn wcsncpy(to: *mut u32, from: *const u32, total: usize) -> *mut u32 { copy_padded(to, from, total, &CALL); to }
    fn strcat(to: *mut u8, from: *const u8) -> *mut u8 { append(to, from, UNLIMITED, &CALL) }
    fn wcscat(to: *mut u32, from: *const u32) -> *mut u32 { append(to, from, UNLIMITED, &CALL) }
    fn strncat(to: *mut u8, from: *const u8, limit: usize) -> *mut u8 { append(to, from, limit, &CALL) }
    fn wcsncat(to: *mut u32, from: *const u32, limit: usize) -> *mut u32 { append(to, from, limit, &CALL) }
    fn strdup(text: *const u8) -> usize {
        length(text, UNLIMITED, &CALL);
        STRDUP.call([text as usize])
    }
    fn puts(text: *const u8) -> usize {
        length(text, UNLIMITED, &CALL);
        PUTS.call([text as usize])
    }
    fn fputs(text: *const u8, stream: *mut c_void) -> usize {
        length(text, UNLIMITED, &CALL);
        FPUTS.call([text as usize, stream as usize])
    }
}

fortified! {
    fn __strcpy_chk = strcpy(to: *mut u8, from: *const u8) writing strlen(from) + 1;
    fn __stpcpy_chk = stpcpy(to: *mut u8, from: *const u8) writing strlen(from) + 1;
    fn __strncpy_chk = strncpy(to: *mut u8, from: *const u8, total: usize) writing total;
    fn __strcat_chk = strcat(to: *mut u8, from: *const u8) writing strlen(to) + strlen(from) + 1;
    fn __strncat_chk = strncat(to: *mut u8, from: *const u8, limit: usize) writing strlen(to) + strnlen(from, limit) + 1;
}
