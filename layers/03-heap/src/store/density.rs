//! Decides where huge pages pay.
//!
//! A huge page makes 2 MiB resident at the first touch, which is ruinous for coroutine stacks and
//! sparse tables. Small blocks always fill their slabs. For the rest, the heap leaves a sample in
//! small pages and asks the kernel how much of it the program filled.

use crate::settings;
use opnew_options::HugePages;
use opnew_sys::pages::Pages;

/// From this heap size on, one partly used huge page no longer matters.
pub const BIG_HEAP: usize = 32 << 20;
/// The most that is staked on a program with a short record.
const FIRST_STAKE: usize = 32 << 20;

/// What is known of how the program will use some memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    Dense,
    Unknown,
}

pub struct Density {
    sample: Option<Pages>,
    /// Bytes handed out since the last sample that was sparse.
    streak: usize,
    /// Bytes that may go into huge pages before the next sample.
    credit: usize,
}

impl Density {
    pub const NEW: Self = Self { sample: None, streak: 0, credit: 0 };

    /// How many leading bytes of `fresh` may be in huge pages.
    pub fn huge_bytes(&mut self, fresh: Pages, fill: Fill, heap_bytes: usize) -> usize {
        match settings::huge_pages() {
            HugePages::Never => return 0,
            HugePages::Always => return fresh.length,
            HugePages::Auto if fill == Fill::Dense => {
                return if heap_bytes >= BIG_HEAP { fresh.length } else { 0 };
            }
            HugePages::Auto if heap_bytes + fresh.length < BIG_HEAP / 32 => return 0,
            HugePages::Auto => self.examine_sample(),
        }
        let granted = fresh.length.min(self.credit);
        self.credit -= granted;
        self.streak += fresh.length;
        if granted < fresh.length {
            self.sample = Some(Pages::between(fresh.start + granted, fresh.end()));
        }
        granted
    }

    /// Call before memory is purged, which would make a full sample look empty.
    pub fn examine_sample(&mut self) {
        let Some(sample) = self.sample.take() else { return };
        if sample.resident_bytes() < sample.length / 8 * 7 {
            self.streak = 0;
        }
        self.credit = (4 * self.streak).min(self.streak.max(FIRST_STAKE));
    }
}
