//! Memory for the checker's own collections.

use core::alloc::{GlobalAlloc, Layout};
use core::hash::BuildHasherDefault;
use core::ptr::null_mut;

use opnew_sys::pages::{PAGE, Pages};

/// A map that can start empty in a static.
pub type Map<K, V> = hashbrown::HashMap<K, V, BuildHasherDefault<Mixer>>;

#[derive(Default)]
pub struct Mixer(u64);

impl core::hash::Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u32(&mut self, value: u32) {
        self.write_u64(value.into());
    }

    fn write_u64(&mut self, value: u64) {
        self.0 = opnew_record::mix(self.0, value);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Gives every allocation its own pages. It has no lock and no state, so it works in a signal
/// handler and while other threads are stopped.
pub struct Scratch;

fn pages(start: *mut u8, size: usize) -> Pages {
    Pages { start: start as usize, length: size.next_multiple_of(PAGE) }
}

// SAFETY: mappings are distinct, as long as was asked, and aligned enough for this crate's types.
unsafe impl GlobalAlloc for Scratch {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        Pages::map(layout.size().next_multiple_of(PAGE))
            .map_or(null_mut(), |pages| pages.start as _)
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: `alloc` mapped these pages.
        unsafe { pages(start, layout.size()).unmap() };
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (old, length) = (pages(start, layout.size()), size.next_multiple_of(PAGE));
        if old.length == length {
            return start;
        }
        // SAFETY: `alloc` mapped these pages.
        unsafe { old.remap(length) }.map_or(null_mut(), |pages| pages.start as _)
    }
}

/// Growth that fails instead of aborting the program.
pub trait TryPush<T> {
    fn try_push(&mut self, value: T) -> Option<()>;
}

impl<T> TryPush<T> for alloc::vec::Vec<T> {
    #[inline]
    fn try_push(&mut self, value: T) -> Option<()> {
        self.try_reserve(1).ok().map(|()| self.push(value))
    }
}

/// The value for `key`, made by `make` if it is new. `None` if memory has run out.
pub fn entry<K: Eq + core::hash::Hash, V>(
    map: &mut Map<K, V>,
    key: K,
    make: impl FnOnce() -> V,
) -> Option<&mut V> {
    map.try_reserve(1).ok()?;
    Some(map.entry(key).or_insert_with(make))
}

impl<K, V> crate::shared::Fresh for Map<K, V> {
    const FRESH: Self = Self::with_hasher(BuildHasherDefault::new());
}
