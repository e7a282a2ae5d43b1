//! Tests of the heap as a whole. The test program itself lives on glibc's.

mod caching;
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

/// Takes a block and releases it, `times` over.
fn churn(size: usize, align: usize, times: usize) {
    for _ in 0..times {
        let block = crate::allocate(size, align).and_then(crate::Owned::find);
        // SAFETY: the block is new.
        unsafe { block.expect("there is memory").release() };
    }
}
