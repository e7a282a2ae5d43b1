//! Every interleaving of a few threads on one lock. Loom reports a lost wake-up as a deadlock.

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU32;
use loom::sync::{Condvar, Mutex};
use opnew_sys::lock::{Futex, RawLock};
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Relaxed};

/// The kernel compares the word and goes to sleep in one step, under its own lock.
#[derive(Default)]
struct ModelFutex {
    word: AtomicU32,
    kernel: Mutex<()>,
    sleepers: Condvar,
}

impl Futex for ModelFutex {
    const SPINS: u32 = 1;

    fn load(&self, order: Ordering) -> u32 {
        self.word.load(order)
    }

    fn swap(&self, new: u32, order: Ordering) -> u32 {
        self.word.swap(new, order)
    }

    fn replace_if(&self, expected: u32, new: u32, order: Ordering) -> bool {
        self.word.compare_exchange(expected, new, order, Relaxed).is_ok()
    }

    fn sleep_while(&self, value: u32) {
        let kernel = self.kernel.lock().unwrap();
        if self.word.load(Relaxed) == value {
            drop(self.sleepers.wait(kernel));
        }
    }

    fn wake_one(&self) {
        let _kernel = self.kernel.lock().unwrap();
        self.sleepers.notify_one();
    }
}

#[derive(Default)]
struct Counter {
    lock: RawLock<ModelFutex>,
    value: UnsafeCell<usize>,
}

impl Counter {
    fn add(&self, amount: usize) -> usize {
        self.lock.acquire();
        // SAFETY: this thread holds the lock; loom checks that it makes the access exclusive.
        unsafe {
            self.value.with_mut(|value| *value += amount);
            let sum = self.value.with(|value| *value);
            self.lock.release();
            sum
        }
    }
}

#[expect(clippy::arc_with_non_send_sync, reason = "loom runs its threads on one of the system's")]
fn count_on(threads: usize, turns: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let counter = Arc::new(Counter::default());
        let start = |counter: Arc<Counter>| {
            loom::thread::spawn(move || (0..turns).for_each(|_| _ = counter.add(1)))
        };
        let running: Vec<_> = (0..threads).map(|_| start(counter.clone())).collect();
        running.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(counter.add(0), threads * turns);
    });
}

#[test]
fn two_sleepers_are_both_woken() {
    count_on(3, 1);
}

#[test]
fn a_holder_may_come_straight_back() {
    count_on(2, 2);
}
