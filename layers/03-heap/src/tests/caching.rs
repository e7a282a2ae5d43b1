//! When a thread's cache is used.

use super::{alone, churn};
use crate::Gate;
use std::thread::sleep;
use std::time::Duration;

const LARGE: usize = 1 << 20;

fn caches_a_large_block() -> bool {
    crate::usage().cached >= LARGE
}

#[test]
fn only_a_brisk_thread_caches_large_blocks() {
    let _alone = alone();
    crate::purge();
    let churn_slowly = || {
        for _ in 0..4 {
            sleep(Duration::from_millis(30));
            churn(LARGE, 1, 40);
        }
    };
    churn_slowly();
    assert!(!caches_a_large_block());
    // On a loaded machine, one attempt may not count as brisk.
    assert!((0..100).any(|_| {
        churn(LARGE, 1, 200);
        caches_a_large_block()
    }));
    churn_slowly();
    assert!(!caches_a_large_block());
}

#[test]
fn an_aligned_block_comes_from_the_fast_path() {
    let _alone = alone();
    Gate::Main.open();
    for (size, align) in [(1, 64), (5000, 4096), (40_000, 16 << 10), (100, 64 << 10)] {
        churn(size, align, 20);
        let block = Gate::Main.pop_aligned(size, align).expect("one is cached");
        assert!(block.addr().get().is_multiple_of(align));
        // SAFETY: the block is new.
        assert!(unsafe { Gate::Main.push(block.as_ptr()) });
    }
}
