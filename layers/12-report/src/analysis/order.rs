//! The order in which blocks are freed.

use opnew_format::profile::Counts;
use serde::Serialize;

/// Fewer frees than this could fall into any order by chance.
const ENOUGH: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Order {
    Lifo,
    Fifo,
    /// Anything else, a mixture of the two included.
    Random,
}

impl Order {
    /// `None` if too little was freed to tell.
    pub fn of(counts: &Counts) -> Option<Self> {
        let telling = counts.newest_first + counts.oldest_first + counts.out_of_order;
        let all = telling + counts.alone;
        let dominates = |part: u64, whole: u64| part >= whole - whole / 4;
        if telling >= ENOUGH.max(all / 100) && dominates(counts.oldest_first, telling) {
            Some(Self::Fifo)
        } else if dominates(counts.newest_first + counts.alone, all) {
            // One block at a time is a stack of depth one.
            (all >= ENOUGH).then_some(Self::Lifo)
        } else {
            (telling >= ENOUGH).then_some(Self::Random)
        }
    }

    pub fn label(order: Option<Self>) -> &'static str {
        match order {
            Some(Self::Lifo) => "LIFO",
            Some(Self::Fifo) => "FIFO",
            Some(Self::Random) => "random",
            None => "-",
        }
    }
}
