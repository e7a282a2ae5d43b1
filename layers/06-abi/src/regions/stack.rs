//! A growing array in a backend's memory, where a leak checker can follow its pointers.

use crate::malloc::{free, malloc, realloc};
use crate::{Backend, Release};
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::{NonNull, null_mut};

pub struct Stack<T: Copy, B: Backend> {
    items: NonNull<T>,
    length: usize,
    capacity: usize,
    backend: PhantomData<B>,
}

impl<T: Copy, B: Backend> Stack<T, B> {
    pub const fn new() -> Self {
        Self { items: NonNull::dangling(), length: 0, capacity: 0, backend: PhantomData }
    }

    /// After this succeeds, one `push` does.
    #[inline]
    pub fn reserve(&mut self) -> Option<()> {
        if self.length < self.capacity { Some(()) } else { self.grow() }
    }

    #[cold]
    fn grow(&mut self) -> Option<()> {
        let capacity = (2 * self.capacity).max(8);
        let size = capacity * size_of::<T>();
        let old = if self.capacity == 0 { null_mut() } else { self.items.as_ptr().cast() };
        // SAFETY: the block is this stack's own.
        let items = NonNull::new(unsafe { realloc::<B>(old, size) });
        (self.items, self.capacity) = (items?.cast(), capacity);
        Some(())
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Option<()> {
        self.reserve()?;
        // SAFETY: there is room for one more.
        unsafe { self.items.add(self.length).write(item) };
        self.length += 1;
        Some(())
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.length -= 1;
        Some(last)
    }
}

impl<T: Copy, B: Backend> Deref for Stack<T, B> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: that many items were pushed.
        unsafe { NonNull::slice_from_raw_parts(self.items, self.length).as_ref() }
    }
}

impl<T: Copy, B: Backend> DerefMut for Stack<T, B> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: that many items were pushed.
        unsafe { NonNull::slice_from_raw_parts(self.items, self.length).as_mut() }
    }
}

impl<T: Copy, B: Backend> Drop for Stack<T, B> {
    fn drop(&mut self) {
        if self.capacity > 0 {
            // SAFETY: the block is this stack's own.
            unsafe { free::<B>(self.items.as_ptr().cast(), Release::UNSIZED, 0) };
        }
    }
}

/// Moves `value` into a block of the backend's.
pub fn boxed<T, B: Backend>(value: T) -> Option<NonNull<T>> {
    let place = NonNull::new(malloc::<B>(size_of::<T>()))?.cast::<T>();
    // SAFETY: the block is new, large enough, and aligned to 16.
    unsafe { place.write(value) };
    Some(place)
}

/// # Safety
/// `value` came from [`boxed`], and is not used again.
pub unsafe fn unboxed<T, B: Backend>(value: NonNull<T>) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        let inner = value.read();
        free::<B>(value.as_ptr().cast(), Release::UNSIZED, 0);
        inner
    }
}
