//! How much private memory the recorder's tables take, so that a tool can leave it out of its figures.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static BYTES: AtomicUsize = AtomicUsize::new(0);

/// The bytes in use in every [`Column`](crate::Column) and [`Index`](crate::Index), and in the memo.
pub fn footprint() -> usize {
    BYTES.load(Relaxed)
}

pub(crate) fn add(bytes: usize) {
    BYTES.fetch_add(bytes, Relaxed);
}

pub(crate) fn remove(bytes: usize) {
    BYTES.fetch_sub(bytes, Relaxed);
}
