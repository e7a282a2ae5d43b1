//! The symbols of `libopnew-check.so`.
#![no_std]

mod endings;
mod memory;
mod signals;
mod strings;
mod unchecked;

use opnew_check::{Checker, process};

opnew_sys::standalone_library!(opnew_check::Scratch);
opnew_abi::export_allocator!(Checker);
opnew_throw::export_exceptions!(Checker);

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

/// Every lookup is made now, because `dlsym` is not safe in a signal handler or after `fork`.
extern "C" fn start() {
    for next in [unchecked::NEXT, strings::NEXT, endings::NEXT, signals::NEXT].into_iter().flatten()
    {
        next.address();
    }
    process::start();
}
