//! Memory for the heap's own records, out of reach of the program's overruns.
//!
//! It is reused but never unmapped, so a stale pointer to a record is always safe to read.

use crate::lock::{Forget, ForkLock, Guard, METADATA_WORD};
use core::ptr::NonNull;
use opnew_sys::pages::{PAGE, Pages};

const CHUNK: usize = 256 << 10;
const LINE: usize = 64;

struct Pool {
    unused: Pages,
    /// Heads of lists of returned pieces, linked through their first word, by power of two.
    returned: [usize; CHUNK.ilog2() as usize + 1],
}

static POOL: ForkLock<Pool> = ForkLock::new(Pool::EMPTY);

impl Pool {
    const EMPTY: Self = Self { unused: Pages { start: 0, length: 0 }, returned: [0; _] };

    fn lock() -> Guard<'static, Self> {
        // SAFETY: the only place that takes this lock.
        unsafe { POOL.lock(METADATA_WORD) }
    }

    fn cut(&mut self, length: usize) -> Option<NonNull<u8>> {
        let length = length.next_multiple_of(LINE);
        if self.unused.length < length {
            let least = || map_small_pages(length.next_multiple_of(PAGE));
            self.unused = map_small_pages(CHUNK).or_else(least)?;
        }
        let piece = self.unused.start;
        self.unused = Pages::between(piece + length, self.unused.end());
        NonNull::new(piece as *mut u8)
    }
}

impl Forget for Pool {
    fn forget(&mut self) {
        *self = Self::EMPTY;
    }
}

/// Maps memory that stays in small pages where the system's default is huge ones.
pub fn map_small_pages(length: usize) -> Option<Pages> {
    Pages::map(length).inspect(|pages| pages.set_huge(false))
}

/// Moves `value` into memory that is never given back.
pub fn keep<T>(value: T) -> Option<&'static T> {
    const { assert!(align_of::<T>() <= LINE) };
    let place = Pool::lock().cut(size_of::<T>())?.cast::<T>();
    // SAFETY: fresh memory of the right size and alignment, which nothing else names.
    unsafe {
        place.write(value);
        Some(place.as_ref())
    }
}

/// A piece of `length` bytes, up to 256 KiB, with any contents.
pub fn take(length: usize) -> Option<NonNull<u8>> {
    let (mut pool, list) = (Pool::lock(), list_of(length));
    let Some(piece) = NonNull::new(pool.returned[list] as *mut u8) else {
        return pool.cut(1 << list);
    };
    // SAFETY: `give` wrote the link.
    pool.returned[list] = unsafe { piece.cast().read() };
    Some(piece)
}

/// # Safety
/// `piece` came from `take(length)`, and is not used again.
pub unsafe fn give(piece: NonNull<u8>, length: usize) {
    let (mut pool, list) = (Pool::lock(), list_of(length));
    // SAFETY: the piece is the pool's again, and holds at least a word.
    unsafe { piece.cast().write(pool.returned[list]) };
    pool.returned[list] = piece.as_ptr() as usize;
}

fn list_of(length: usize) -> usize {
    length.max(LINE).next_power_of_two().ilog2() as usize
}
