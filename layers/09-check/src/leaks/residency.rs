//! Tells the pages that are worth reading from those that are untouched or would fault.

use core::ops::Range;

use opnew_sys::pages::PAGE;
use opnew_sys::syscall::syscall;
use rustix::fd::OwnedFd;
use zerocopy::IntoBytes;

use crate::memory::{WORD, is_readable, page_of};
use crate::proc;

/// Shorter ranges are not worth asking `pagemap` about.
const SPARSE_LENGTH: usize = 16 * PAGE;
/// The pages that are asked about at once.
const BATCH: usize = 256;
/// The bits of a `pagemap` entry that say "present" and "swapped".
const HAS_CONTENTS: u64 = 3 << 62;

pub struct Residency {
    /// A process that has dropped its privileges may not open it.
    pagemap: Option<OwnedFd>,
    is_swapping: bool,
}

impl Residency {
    pub fn new() -> Self {
        let machine = rustix::system::sysinfo();
        Self {
            pagemap: proc::open(c"/proc/thread-self/pagemap").ok(),
            is_swapping: machine.freeswap != machine.totalswap,
        }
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
        let mut entries = [0u64; BATCH];
        let mut stretch = range.start..range.start;
        for batch in (page_of(range.start)..range.end).step_by(entries.len() * PAGE) {
            let pages = (batch..range.end).step_by(PAGE).take(entries.len());
            let entries = &mut entries[..pages.len()];
            if range.len() < SPARSE_LENGTH
                || !(self.read_pagemap(batch, entries) || self.ask_mincore(batch, entries))
            {
                entries.fill(HAS_CONTENTS);
            }
            for (page, entry) in pages.zip(entries) {
                if *entry & HAS_CONTENTS != 0 && is_readable(page) {
                    stretch.end = range.end.min(page + PAGE);
                } else {
                    finish(core::mem::replace(&mut stretch, page + PAGE..page + PAGE));
                }
            }
        }
        finish(stretch);
    }

    /// `mincore` cannot tell a swapped page from an untouched one.
    fn ask_mincore(&self, first_page: usize, entries: &mut [u64]) -> bool {
        let mut flags = [0u8; BATCH];
        let arguments = [first_page, entries.len() * PAGE, flags.as_mut_ptr() as usize];
        // SAFETY: the kernel writes one byte for each page, and there is room for all.
        let is_known =
            !self.is_swapping && unsafe { syscall(libc::SYS_mincore, arguments) }.is_ok();
        entries
            .iter_mut()
            .zip(flags)
            .for_each(|(entry, flag)| *entry = u64::from(flag & 1) * HAS_CONTENTS);
        is_known
    }

    fn read_pagemap(&self, first_page: usize, entries: &mut [u64]) -> bool {
        let (offset, length) = ((first_page / PAGE * WORD) as u64, size_of_val(entries));
        self.pagemap.as_ref().is_some_and(|file| {
            rustix::io::pread(file, entries.as_mut_bytes(), offset) == Ok(length)
        })
    }
}
