//! The memo's memory. There are no locks, so signal handlers and forked children are safe.

use super::recipe::Check;
use crate::footprint;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};
use opnew_sys::pages::{HUGE_PAGE, Pages};

const FIRST_BITS: usize = 11;
const LAST_BITS: usize = 21;
/// Past this, new stacks are walked every time.
const RECIPE_BYTES: usize = 128 << 20;

/// The address of the table, with the logarithm of its length in the low bits.
static TABLE: AtomicUsize = AtomicUsize::new(0);
static ENTRIES: AtomicUsize = AtomicUsize::new(0);
/// The next free word for recipes. Chunks end at a multiple of their size.
static NEXT_WORD: AtomicUsize = AtomicUsize::new(0);
static CHUNKS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub struct Table(usize);

#[inline(always)]
pub fn table() -> Table {
    Table(TABLE.load(Acquire))
}

impl Table {
    #[inline(always)]
    fn bits(self) -> usize {
        self.0 % 64
    }

    fn pages(self) -> Pages {
        Pages { start: self.0 - self.bits(), length: size_of::<usize>() << self.bits() }
    }

    /// `None` before there is a table.
    #[inline(always)]
    pub fn entry(self, key: u64) -> Option<&'static AtomicPtr<Check>> {
        let entries = (self.0 - self.bits()) as *const AtomicPtr<Check>;
        // SAFETY: the index is within the table, and tables are never unmapped.
        (self.0 != 0).then(|| unsafe { &*entries.add(key as usize & ((1 << self.bits()) - 1)) })
    }
}

/// Replaces a table that is half full. Its entries cannot move, having no keys, and are learnt again.
pub fn count_entry() {
    let old = table();
    if ENTRIES.fetch_add(1, Relaxed) < (1 << old.bits()) / 2 && old.0 != 0 {
        return;
    }
    ENTRIES.store(0, Relaxed);
    if old.bits() < LAST_BITS {
        let bits = (old.bits() + 2).max(FIRST_BITS);
        let Some(pages) = crate::mapping::map_table(size_of::<usize>() << bits) else { return };
        if TABLE.compare_exchange(old.0, pages.start | bits, AcqRel, Relaxed).is_err() {
            // SAFETY: another thread's table won, and nobody saw this one.
            unsafe { pages.unmap() };
            return;
        }
        footprint::add(pages.length);
        footprint::remove(if old.0 == 0 { 0 } else { old.pages().length });
    }
    if old.0 != 0 {
        // SAFETY: a reader that is still in the old table finds empty entries, which is a miss.
        unsafe { old.pages().discard() };
    }
}

/// Room for one recipe.
pub fn room(checks: usize) -> Option<*mut Check> {
    let length = checks * size_of::<Check>();
    let fits =
        |next: usize| !next.is_multiple_of(HUGE_PAGE) && next % HUGE_PAGE + length <= HUGE_PAGE;
    let start = match NEXT_WORD
        .try_update(Relaxed, Acquire, |next| fits(next).then_some(next + length))
    {
        Ok(start) => start,
        Err(_) => {
            let earlier = CHUNKS
                .try_update(Relaxed, Relaxed, |n| (n < RECIPE_BYTES / HUGE_PAGE).then_some(n + 1))
                .ok()?;
            let chunk = Pages::map_aligned(HUGE_PAGE, HUGE_PAGE)?;
            chunk.set_huge(earlier > 0);
            NEXT_WORD.store(chunk.start + length, Release);
            chunk.start
        }
    };
    footprint::add(length);
    Some(start as *mut Check)
}
