//! `struct opnew_heap`.

use super::stack::{boxed, unboxed};
use super::{Held, RegionUsage, registry};
use crate::Backend;
use core::ptr::{self, NonNull};
use opnew_heap::SeparateHeap;

/// With no pages of its own, its blocks are the backend's, and the registry lists them.
pub struct Heap(Option<SeparateHeap>);

impl Heap {
    pub fn create<B: Backend>() -> Option<NonNull<Self>> {
        let mut heap = boxed::<_, B>(Self(None))?;
        if !B::sees_every_block() {
            // SAFETY: nothing else knows of the heap yet.
            unsafe {
                heap.as_mut().0 = SeparateHeap::new();
                if heap.as_ref().0.is_none() {
                    unboxed::<_, B>(heap);
                    return None;
                }
            }
        }
        Some(heap)
    }

    fn name(&self) -> usize {
        ptr::from_ref(self) as usize
    }

    #[inline]
    pub fn allocate<B: Backend>(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        if let Some(pages) = &self.0 {
            return pages.allocate(size, align);
        }
        let held = Held::allocate::<B>(size.max(1), align)?;
        if registry::add(self.name(), held).is_none() {
            // SAFETY: allocated just above.
            unsafe { held.release::<B>() };
            return None;
        }
        Some(held.start)
    }

    /// # Safety
    /// None of its blocks is used or released again.
    pub unsafe extern "C" fn reset<B: Backend>(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Some(pages) => pages.release_all(),
                // Valgrind takes `delete` over without a word to us, but knows what is left.
                None => registry::take_all(self.name())
                    .filter(|held| B::usable_size(held.start) > 0)
                    .for_each(|held| held.release::<B>()),
            }
        }
    }

    /// # Safety
    /// `heap` came from [`Heap::create`], and neither it nor its blocks are used again.
    pub unsafe extern "C" fn destroy<B: Backend>(heap: NonNull<Self>) {
        // SAFETY: the caller's promise.
        unsafe {
            heap.as_ref().reset::<B>();
            if let Some(pages) = unboxed::<_, B>(heap).0 {
                pages.destroy();
            }
        }
    }

    pub extern "C" fn usage(&self) -> RegionUsage {
        let listed = || [registry::bytes(self.name()); 2].into();
        let (used_bytes, reserved_bytes) = self.0.as_ref().map_or_else(listed, SeparateHeap::usage);
        RegionUsage { used_bytes, reserved_bytes }
    }
}
