//! An array that grows without moving.

use core::marker::PhantomData;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU32};
use zerocopy::FromZeros;

const FIRST_BITS: u32 = 10;
const CHUNKS: usize = (u32::BITS + 1 - FIRST_BITS) as usize;

/// One zero-initialised `T` for every `u32`, in chunks that double and are mapped on first use.
///
/// Zero bytes are an empty column.
pub struct Column<T> {
    chunks: [AtomicPtr<T>; CHUNKS],
    highest: AtomicU32,
    shared: PhantomData<T>,
}

impl<T: FromZeros> Default for Column<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: FromZeros> Column<T> {
    pub const fn new() -> Self {
        Self {
            chunks: [const { AtomicPtr::new(null_mut()) }; CHUNKS],
            highest: AtomicU32::new(0),
            shared: PhantomData,
        }
    }

    /// `None` if no element near `index` was ever reserved.
    #[inline]
    pub fn get(&self, index: u32) -> Option<&T> {
        // SAFETY: chunks stay mapped, and zero bytes are a valid `T`.
        self.pointer(index).map(|element| unsafe { &*element })
    }

    #[inline]
    pub fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        // SAFETY: as in `get`, and `self` is borrowed exclusively.
        self.pointer(index).map(|element| unsafe { &mut *element })
    }

    /// `None` if memory has run out.
    pub fn reserve(&self, index: u32) -> Option<&T> {
        let (chunk, _) = place(index);
        crate::map_once(&self.chunks[chunk], size_of::<T>() << (chunk as u32 + FIRST_BITS), drop)?;
        if index > self.highest.load(Relaxed) {
            let added = index.saturating_sub(self.highest.fetch_max(index, Relaxed));
            crate::footprint::add(added as usize * size_of::<T>());
        }
        self.get(index)
    }

    pub fn reserve_mut(&mut self, index: u32) -> Option<&mut T> {
        self.reserve(index)?;
        self.get_mut(index)
    }

    #[inline]
    fn pointer(&self, index: u32) -> Option<*mut T> {
        let (chunk, offset) = place(index);
        let start = self.chunks[chunk].load(Acquire);
        (!start.is_null()).then(|| start.wrapping_add(offset))
    }
}

#[inline]
fn place(index: u32) -> (usize, usize) {
    let shifted = index as usize + (1 << FIRST_BITS);
    let bits = shifted.ilog2();
    ((bits - FIRST_BITS) as usize, shifted - (1 << bits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_are_distinct_across_chunks() {
        let mut column = Column::<u32>::new();
        assert_eq!(column.get(5), None);
        (0..20_000).for_each(|index| *column.reserve_mut(index).unwrap() = index + 1);
        assert!((0..20_000).all(|index| column.get(index) == Some(&(index + 1))));
        assert_eq!(place(u32::MAX).0, CHUNKS - 1);
    }
}
