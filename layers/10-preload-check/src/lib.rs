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

use opnew_check::{Checker, PRELOAD, process};

opnew_sys::standalone_library!(opnew_check::Scratch);
opnew_abi::export_allocator!(Checker);
opnew_throw::export_exceptions!(Checker);
opnew_sys::on_relocation!(step_aside);
opnew_sys::on_load_and_exit!(start);

fn step_aside() {
    PRELOAD.yield_to_any_sanitizer();
    PRELOAD.yield_to_hidden_rival();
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
