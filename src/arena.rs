//! The arena of the C++ header, for Rust.

use allocator_api2::alloc::{AllocError, Allocator, Layout};
use core::ptr::NonNull;
use opnew_abi::{Production, RegionUsage};

/// Bump allocation for values that all end together. `&Arena` is an `allocator-api2` allocator.
///
/// ```
/// let mut arena = opnew::Arena::new();
/// let mut squares = allocator_api2::vec::Vec::new_in(&arena);
/// squares.extend((1..=4).map(|number| number * number));
/// assert_eq!(*arena.alloc(squares.iter().sum::<i32>()), 30);
/// drop(squares);
/// arena.reset();
/// assert_eq!(arena.usage().used_bytes, 0);
/// ```
#[derive(Default)]
pub struct Arena(opnew_abi::Arena<Production>);

// SAFETY: it owns its memory, and any thread may release that.
unsafe impl Send for Arena {}

impl Arena {
    pub const fn new() -> Self {
        Self(opnew_abi::Arena::new())
    }

    /// Moves `value` into the arena, where it is never dropped.
    ///
    /// # Panics
    /// When memory has run out.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        let mut place =
            self.0.allocate(size_of::<T>(), align_of::<T>()).expect("out of memory").cast();
        // SAFETY: the place is new and fits a `T`, and lasts while the arena is borrowed.
        unsafe {
            place.write(value);
            place.as_mut()
        }
    }

    /// Ends every value, and keeps the memory for the next ones.
    pub fn reset(&mut self) {
        // SAFETY: nothing borrows the arena.
        unsafe { self.0.reset() }
    }

    pub fn usage(&self) -> RegionUsage {
        self.0.usage()
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the arena.
        unsafe { self.0.destroy() }
    }
}

// SAFETY: blocks are distinct, fit their layout, and last while the arena is borrowed.
unsafe impl Allocator for &Arena {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = self.0.allocate(layout.size(), layout.align()).ok_or(AllocError)?;
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    #[inline(always)]
    unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}

    #[inline]
    unsafe fn grow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        let start = block.as_ptr() as usize;
        if new.align() <= old.align() && self.0.move_end(start + old.size(), start + new.size()) {
            return Ok(NonNull::slice_from_raw_parts(block, new.size()));
        }
        let grown = self.allocate(new)?;
        // SAFETY: the new block is distinct, and at least as large.
        unsafe { grown.cast::<u8>().copy_from_nonoverlapping(block, old.size()) };
        Ok(grown)
    }
}
