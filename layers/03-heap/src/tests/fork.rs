//! A `fork` that catches another thread inside one of the heap's locks.

use super::validate::validate;
use crate::store::Store;
use crate::{Owned, shelves};
use core::ptr::NonNull;
use std::sync::Barrier;

const SIZES: [usize; 5] = [16, 200, 5000, 200_000, 3_000_000];

struct Marked(NonNull<u8>, usize, u8);

fn marked_blocks(mark: u8) -> Vec<Marked> {
    let block = |&size| {
        let block = crate::allocate(size, 1).expect("there is memory");
        // SAFETY: the block is new, and that large.
        unsafe { block.write_bytes(mark, size) };
        Marked(block, size, mark)
    };
    SIZES.iter().cycle().take(SIZES.len() * 8).map(block).collect()
}

impl Drop for Marked {
    fn drop(&mut self) {
        let Self(block, size, mark) = *self;
        // SAFETY: the block is live until here.
        unsafe {
            let bytes = core::slice::from_raw_parts(block.as_ptr(), size);
            assert_eq!(bytes.iter().fold(0, |wrong, byte| wrong | byte ^ mark), 0);
            Owned::find(block).expect("the heap knows a live block").release();
        }
    }
}

/// Forks while another thread is inside what `enter` returns. `has_forgotten` runs first in the child.
fn child_survives<Held>(enter: impl Fn() -> Held + Sync, has_forgotten: fn() -> bool) {
    let _alone = super::alone();
    let mut inherited = marked_blocks(1);
    inherited.drain(..SIZES.len() * 4);
    let step = Barrier::new(2);
    let child = std::thread::scope(|scope| {
        scope.spawn(|| {
            let _held = enter();
            step.wait();
            step.wait();
        });
        step.wait();
        // SAFETY: the child uses only the two heaps, which both allow that, and leaves by `_exit`.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                let work = std::panic::AssertUnwindSafe(|| use_heap(&mut inherited, has_forgotten));
                libc::_exit(std::panic::catch_unwind(work).is_err().into());
            }
            step.wait();
            child
        }
    });
    let mut status = 0;
    // SAFETY: waits for the child made above.
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
    assert!(!has_forgotten(), "the parent lost its lists too");
    validate();
}

fn use_heap(inherited: &mut Vec<Marked>, has_forgotten: fn() -> bool) {
    assert!(has_forgotten());
    let first = marked_blocks(2);
    inherited.truncate(SIZES.len());
    crate::purge();
    let second = marked_blocks(3);
    validate();
    drop((core::mem::take(inherited), first, second));
    validate();
}

#[test]
fn a_child_survives_a_torn_store() {
    child_survives(Store::lock, || Store::lock().validate().is_empty());
}

#[test]
fn a_child_survives_torn_shelves() {
    let lock_all = || shelves::opened().map(|shelf| shelf.lock()).collect::<Vec<_>>();
    child_survives(lock_all, || shelves::opened().all(|shelf| shelf.lock().span_bytes == 0));
}
