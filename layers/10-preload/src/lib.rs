//! The symbols of `libopnew.so` and `libopnew.a`.
#![no_std]

opnew_throw::export_exceptions!();

opnew_sys::standalone_library!();
