//! The symbols of `libopnew.so` and `libopnew.a`.
#![no_std]

use opnew_abi::Production;

opnew_sys::standalone_library!();
opnew_sys::on_load_and_exit!(Production::start, Production::finish);
opnew_throw::export_exceptions!();

#[cfg(not(feature = "archive"))]
opnew_sys::on_relocation!(step_aside);
#[cfg(not(feature = "archive"))]
opnew_abi::export_allocator!(Production);
#[cfg(feature = "archive")]
opnew_abi::export_allocator!(Production, archive);

#[cfg(not(feature = "archive"))]
fn step_aside() {
    opnew_abi::Preload("libopnew.so").yield_to_hidden_sanitizer();
}
