//! The symbols of `libopnew-profile.so`.
#![no_std]

use opnew_abi::Preload;
use opnew_profile::Tool;

opnew_sys::standalone_library!();
opnew_sys::on_relocation!(Preload("libopnew-profile.so").yield_to_any_allocator());
opnew_sys::on_load_and_exit!(opnew_profile::start, opnew_profile::finish);
opnew_throw::export_exceptions!(Tool);
opnew_abi::export_allocator!(Tool);
