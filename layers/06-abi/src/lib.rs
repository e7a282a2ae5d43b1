//! What C and C++ promise of `malloc` and `operator new`, over any [`Backend`].
#![no_std]

mod backend;

pub use backend::{Backend, Form, MIN_ALIGN, Release, Request};
