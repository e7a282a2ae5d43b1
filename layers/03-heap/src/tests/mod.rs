//! Tests of the heap as a whole. The test program itself lives on glibc's.

mod fork;
mod model;
mod sequences;
mod validate;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A process has one heap, and these tests count what is in it.
fn alone() -> MutexGuard<'static, ()> {
    static HEAP: Mutex<()> = Mutex::new(());
    HEAP.lock().unwrap_or_else(PoisonError::into_inner)
}
