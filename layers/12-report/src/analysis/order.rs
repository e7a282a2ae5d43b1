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
        if telling < ENOUGH.max(counts.alone / 20) {
            // One block at a time is a stack of depth one.
            return (counts.alone >= ENOUGH).then_some(Self::Lifo);
        }
        let dominates = |frees: u64| frees >= telling - telling / 4;
        Some(match () {
            () if dominates(counts.newest_first) => Self::Lifo,
            () if dominates(counts.oldest_first) => Self::Fifo,
            () => Self::Random,
        })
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
