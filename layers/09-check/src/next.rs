//! The definitions that the checker's exports stand in front of.

use core::ffi::CStr;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The next definition of a function in the loader's search order.
pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// The first call takes the loader's lock. Zero if there is no such function.
    #[inline]
    pub fn address(&self) -> usize {
        self.known().unwrap_or_else(|| self.look_up())
    }

    /// The address, if it has been looked up.
    #[inline(always)]
    pub fn known(&self) -> Option<usize> {
        Some(self.address.load(Relaxed)).filter(|&address| address != 0)
    }

    /// Calls a function whose arguments and result are all words or narrower.
    ///
    /// # Safety
    /// As for that function.
    #[inline(always)]
    pub unsafe fn call<const N: usize>(&self, arguments: [usize; N]) -> usize {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;
        let mut all = [0; 6];
        all[..N].copy_from_slice(&arguments);
        let [a, b, c, d, e, f] = all;
        // SAFETY: spare arguments are ignored, and the caller answers for the rest.
        unsafe { core::mem::transmute::<usize, Function>(self.address())(a, b, c, d, e, f) }
    }

    #[cold]
    fn look_up(&self) -> usize {
        // SAFETY: looks a name up, and nothing more.
        let address = unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) } as usize;
        self.address.store(address, Relaxed);
        address
    }
}
