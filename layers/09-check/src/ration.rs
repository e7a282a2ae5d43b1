//! Rations a treatment that costs system calls, so that a busy site cannot slow the program down
//! a hundredfold and a rare one is never passed over.

use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use opnew_format::StackId;
use opnew_record::Column;

pub struct Ration {
    spent: AtomicUsize,
    calls_by_stack: Column<AtomicU32>,
}

impl Ration {
    pub const fn new() -> Self {
        Self { spent: AtomicUsize::new(0), calls_by_stack: Column::new() }
    }

    /// Yes until `allowance` has been spent. From then on, yes for a stack's first call, its
    /// second, its fourth, and so on.
    pub fn grants(&self, stack: StackId, cost: usize, allowance: usize) -> bool {
        let count_call = |calls: &AtomicU32| calls.fetch_add(1, Relaxed).wrapping_add(1);
        let calls = self.calls_by_stack.reserve(stack.get()).map_or(1, count_call);
        let is_allowed = self.spent.load(Relaxed) < allowance;
        if is_allowed {
            self.spent.fetch_add(cost, Relaxed);
        }
        is_allowed || calls.is_power_of_two()
    }
}
