//! The symbols of `libopnew.so` and `libopnew.a`.
#![no_std]

opnew_sys::standalone_library!();
