//! The symbols of `libopnew-profile.so`.
#![no_std]

use opnew_abi::Preload;
use opnew_profile::Tool;

opnew_sys::standalone_library!();
opnew_sys::on_relocation!(step_aside);
opnew_sys::on_load_and_exit!(start, opnew_profile::finish);
opnew_throw::export_exceptions!(Tool);
opnew_abi::export_allocator!(Tool);

const PRELOAD: Preload = Preload("libopnew-profile.so");

fn step_aside() {
    PRELOAD.yield_to_hidden_sanitizer();
    PRELOAD.yield_to_hidden_rival();
}

extern "C" fn start() {
    PRELOAD.yield_to_valgrind();
    opnew_profile::start();
}
