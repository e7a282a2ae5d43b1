//! State that a forked child does not inherit.

use core::marker::PhantomData;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Acquire;
use opnew_sys::pages::Pages;
use opnew_sys::stderr::die;

/// A value that starts as zero bytes, and does so again in every forked child.
///
/// The kernel does the wiping, so it also works for `_Fork` and `clone`, which run no fork handlers,
/// and it is done before any other library's handler can allocate.
pub struct PerProcess<T> {
    value: AtomicPtr<T>,
    shared: PhantomData<T>,
}

impl<T> PerProcess<T> {
    /// # Safety
    /// Zero bytes are a valid `T`.
    pub const unsafe fn new() -> Self {
        Self { value: AtomicPtr::new(null_mut()), shared: PhantomData }
    }

    #[inline(always)]
    pub fn get(&self) -> &T {
        // SAFETY: the pointer is null or leads to pages that stay mapped and hold a valid `T`.
        unsafe { self.value.load(Acquire).as_ref() }.unwrap_or_else(|| self.map())
    }

    #[cold]
    fn map(&self) -> &T {
        let wipe_on_fork = |pages: Pages| {
            // SAFETY: zero is a valid `T`, as `new` was promised.
            if !unsafe { pages.wipe_on_fork() } {
                die(format_args!("recording needs MADV_WIPEONFORK, which came with Linux 4.14"));
            }
        };
        let Some(value) = crate::map_once(&self.value, size_of::<T>(), wipe_on_fork) else {
            die(format_args!("no memory is left to start recording"))
        };
        // SAFETY: as in `get`.
        unsafe { &*value }
    }
}
