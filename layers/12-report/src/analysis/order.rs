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
        let is_telling = telling >= ENOUGH.max((telling + counts.alone) / 100);
        let dominates = |part: u64, whole: u64| part >= whole - whole / 4;
        // A block that is alone fits every order: it may be one sample of many, or one turn of an
        // unrolled loop. Only a temporary one is sure to be a stack of depth one.
        let stacked = if dominates(counts.temporary, counts.frees) { counts.alone } else { 0 };
        if is_telling && dominates(counts.oldest_first, telling) {
            Some(Self::Fifo)
        } else if dominates(counts.newest_first + stacked, telling + stacked) {
            (telling + stacked >= ENOUGH).then_some(Self::Lifo)
        } else {
            is_telling.then_some(Self::Random)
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
