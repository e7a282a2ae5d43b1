//! opnew's heap for Rust programs.
#![no_std]
