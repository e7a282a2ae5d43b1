//! The symbols of `libopnew-profile.so`.
#![no_std]

use opnew_abi::Preload;
use opnew_profile::Tool;

opnew_sys::standalone_library!();
opnew_sys::on_relocation!(step_aside);
opnew_sys::on_load_and_exit!(opnew_profile::start, opnew_profile::finish);
opnew_throw::export_exceptions!(Tool);
opnew_abi::export_allocator!(Tool);

fn step_aside() {
    let preload = Preload("libopnew-profile.so");
    preload.yield_to_hidden_sanitizer();
    preload.yield_to_hidden_rival();
}
