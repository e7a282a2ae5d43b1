//! Tells the pages that are worth reading from those that are untouched or would fault.

use core::ops::Range;

use opnew_sys::pages::PAGE;
use opnew_sys::residency::{BATCH, Source};

use crate::memory::{is_readable, page_of};

/// Shorter ranges are not worth asking the kernel about.
const SPARSE_LENGTH: usize = 16 * PAGE;

pub struct Residency(Option<Source>);

impl Residency {
    pub fn new() -> Self {
        let machine = rustix::system::sysinfo();
        let is_swapping = machine.freeswap != machine.totalswap;
        Self(Source::pagemap().or_else(|| Source::mincore().filter(|_| !is_swapping)))
    }

    /// Visits the longest stretches of `range` that have contents and can be read, lowest first.
    pub fn each_stretch(&self, range: Range<usize>, mut visit: impl FnMut(&'static [u8])) {
        let mut finish = |stretch: Range<usize>| {
            if !stretch.is_empty() {
                // SAFETY: each of its pages was found readable, and no other thread runs.
                visit(unsafe {
                    core::slice::from_raw_parts(stretch.start as *const u8, stretch.len())
                });
            }
        };
        let mut stretch = range.start..range.start;
        let source = self.0.as_ref().filter(|_| range.len() >= SPARSE_LENGTH);
        for batch in (page_of(range.start)..range.end).step_by(BATCH * PAGE) {
            let pages = (batch..range.end).step_by(PAGE).take(BATCH);
            let flags = &mut [0; BATCH][..pages.len()];
            if source.and_then(|source| source.read(batch, flags)).is_none() {
                flags.fill(1);
            }
            for (page, flag) in pages.zip(flags) {
                if *flag & 1 == 1 && is_readable(page) {
                    stretch.end = range.end.min(page + PAGE);
                } else {
                    finish(core::mem::replace(&mut stretch, page + PAGE..page + PAGE));
                }
            }
        }
        finish(stretch);
    }
}
