//! The symbols of `libopnew-check.so`.
#![no_std]

/// Names the definitions that a module's exports stand in front of, and lists them in `NEXT`.
macro_rules! nexts {
    ($($name:ident = $symbol:literal $(@ $version:literal)?),*) => {
        $(static $name: opnew_check::Next = opnew_check::Next::new($symbol)$(.version($version))?;)*
        pub static NEXT: &[&opnew_check::Next] = &[$(&$name),*];
    };
}

mod endings;
mod io;
mod launches;
mod memory;
mod signals;
mod strings;
mod unchecked;

use opnew_check::{Checker, preload, process};

opnew_sys::standalone_library!(opnew_check::Scratch);
opnew_abi::export_allocator!(Checker);
opnew_throw::export_exceptions!(Checker);

// The constructor is an indirect function, so that its resolver runs before any code of the program.
core::arch::global_asm!(
    ".type __opnew_check_start, @gnu_indirect_function",
    "__opnew_check_start: jmp {resolve}",
    ".pushsection .init_array, \"aw\", @init_array",
    ".p2align 3",
    ".quad __opnew_check_start",
    ".popsection",
    resolve = sym resolve,
);

extern "C" fn resolve() -> extern "C" fn() {
    preload::yield_to_sanitizer();
    start
}

/// Every lookup is made now, because `dlsym` is not safe in a signal handler or after `fork`.
extern "C" fn start() {
    opnew_check::signals::SIGACTION.address();
    for next in
        [unchecked::NEXT, strings::NEXT, io::NEXT, launches::NEXT, endings::NEXT, signals::NEXT]
            .into_iter()
            .flatten()
    {
        next.address();
    }
    process::start();
}
