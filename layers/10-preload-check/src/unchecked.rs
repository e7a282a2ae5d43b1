//! The C library's own routines, which do the work once a range has been checked.
//!
//! Looking them up needs them, so a byte loop stands in for each until the library has started.
//! Its accesses are volatile, or the optimiser would turn it back into a call.

use core::ffi::c_int;

use opnew_check::Next;

macro_rules! routines {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty as $symbol:literal $early:block)*) => {
        $(
            mod $name {
                pub static NEXT: super::Next = super::Next::new($symbol);
            }

            /// # Safety
            /// As for the C function.
            #[inline(always)]
            pub unsafe fn $name($($argument: $type),*) -> $result {
                #[cold]
                unsafe extern "C" fn early($($argument: $type),*) -> $result {
                    // SAFETY: the caller's promise.
                    unsafe { $early }
                }
                type Routine = unsafe extern "C" fn($($type),*) -> $result;
                // SAFETY: the symbol has this signature, and the caller answers for the call.
                unsafe {
                    let found = $name::NEXT.known().map(|address| core::mem::transmute::<usize, Routine>(address));
                    found.unwrap_or(early)($($argument),*)
                }
            }
        )*

        pub static NEXT: &[&Next] = &[$(&$name::NEXT),*];
    };
}

routines! {
    fn copy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 as c"memmove" {
        for step in 0..length {
            let index = if to.cast_const() < from { step } else { length - 1 - step };
            to.add(index).write_volatile(from.add(index).read_volatile());
        }
        to
    }

    fn fill(to: *mut u8, byte: c_int, length: usize) -> *mut u8 as c"memset" {
        (0..length).for_each(|index| to.add(index).write_volatile(byte as u8));
        to
    }

    fn compare(left: *const u8, right: *const u8, length: usize) -> c_int as c"memcmp" {
        let difference = |index| c_int::from(left.add(index).read_volatile()) - c_int::from(right.add(index).read_volatile());
        (0..length).map(difference).find(|&difference| difference != 0).unwrap_or(0)
    }

    fn compare_text(left: *const u8, right: *const u8, limit: usize) -> c_int as c"strncmp" {
        compare(left, right, limit.min(text_length(left, limit) + 1))
    }

    fn text_length(text: *const u8, limit: usize) -> usize as c"strnlen" {
        (0..limit).find(|&index| text.add(index).read_volatile() == 0).unwrap_or(limit)
    }

    fn wide_length(text: *const u32, limit: usize) -> usize as c"wcsnlen" {
        (0..limit).find(|&index| text.add(index).read_volatile() == 0).unwrap_or(limit)
    }
}
