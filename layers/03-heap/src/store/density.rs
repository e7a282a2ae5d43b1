//! Decides where huge pages pay.
//!
//! A huge page makes 2 MiB resident at the first touch, which is ruinous for coroutine stacks and
//! sparse tables. Small blocks always fill their slabs. For the rest, the heap leaves a sample in
//! small pages and asks the kernel how much of it the program filled.

use crate::settings;
use opnew_options::HugePages;
use opnew_sys::pages::{HUGE_PAGE, Pages};

/// From this heap size on, one partly used huge page no longer matters.
const BIG_HEAP: usize = 24 << 20;
/// How much is staked on a program between two samples, until it has filled eight times that.
const STAKE: usize = 32 << 20;
/// How much of a very large block stays in small pages as the next sample.
const SAMPLE: usize = 1 << 20;

/// What is known of how the program will use some memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    Dense,
    Unknown,
    /// From `calloc`, which programs call for tables that they hardly touch.
    Sparse,
}

pub struct Density {
    sample: Option<Pages>,
    /// Bytes handed out since the last sample that was sparse.
    streak: usize,
    /// Bytes that may go into huge pages before the next sample.
    credit: usize,
    /// Resident bytes that were purged. Huge pages in their place cannot raise the peak.
    returned: usize,
}

impl Density {
    pub const NEW: Self = Self { sample: None, streak: 0, credit: 0, returned: 0 };

    /// How many bytes from the start of `fresh` may be in huge pages. If that is more than its
    /// length, the last one may stick out.
    pub fn huge_bytes(&mut self, fresh: Pages, fill: Fill, heap_bytes: usize) -> usize {
        let generous = fresh.length + HUGE_PAGE - 1;
        let all = if heap_bytes >= BIG_HEAP { generous } else { fresh.length };
        match settings::huge_pages() {
            HugePages::Never => return 0,
            HugePages::Always => return generous,
            HugePages::Auto if fill == Fill::Sparse => return 0,
            HugePages::Auto if self.returned >= generous => {
                self.returned -= fresh.length;
                return generous;
            }
            HugePages::Auto if fill == Fill::Dense => return all,
            HugePages::Auto if heap_bytes < SAMPLE => return 0,
            HugePages::Auto => self.examine_sample(),
        }
        // A large block can be its own sample. A vector that doubles asks for all its record.
        let at_once = self.streak.min(fresh.length.saturating_sub(SAMPLE));
        let granted = fresh.length.min(self.credit.max(self.returned)).max(at_once);
        self.credit = self.credit.saturating_sub(granted);
        self.returned = self.returned.saturating_sub(fresh.length);
        self.streak += fresh.length;
        if granted == fresh.length {
            return all;
        }
        self.sample = Some(Pages::between(fresh.start + granted, fresh.end()));
        granted
    }

    /// A huge page stuck out by this much.
    pub fn note_overshoot(&mut self, bytes: usize) {
        self.credit = self.credit.saturating_sub(bytes);
        self.returned = self.returned.saturating_sub(bytes);
    }

    /// Call before `pages` leave memory.
    pub fn note_purge(&mut self, pages: Pages) {
        if self
            .sample
            .is_some_and(|sample| sample.start < pages.end() && pages.start < sample.end())
        {
            // Afterwards it would look empty.
            self.examine_sample();
        }
        if settings::huge_pages() == HugePages::Auto {
            self.returned += pages.resident_bytes().unwrap_or(0);
        }
    }

    fn examine_sample(&mut self) {
        let Some(sample) = self.sample.take() else { return };
        if sample.resident_bytes() < Some(sample.length / 8 * 7) {
            self.streak = 0;
        }
        self.credit = (4 * self.streak).min(STAKE.max(self.streak / 8));
    }
}
