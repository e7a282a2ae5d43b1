//! The definitions that the checker's exports stand in front of.

use core::ffi::CStr;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The next definition of a function in the loader's search order.
pub struct Next {
    name: &'static CStr,
    version: Option<&'static CStr>,
    address: AtomicUsize,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, version: None, address: AtomicUsize::new(0) }
    }

    /// For a function that glibc has several of. Before 2.36, `dlsym` finds the oldest.
    pub const fn version(self, version: &'static CStr) -> Self {
        Self { version: Some(version), ..self }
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
        let name = self.name.as_ptr();
        // SAFETY: looks a name up, and nothing more.
        let address = unsafe {
            let of_version = |version: &CStr| libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr());
            let next = libc::dlsym(libc::RTLD_NEXT, name);
            self.version.filter(|_| next == of_version(c"GLIBC_2.2.5")).map_or(next, of_version)
        } as usize;
        self.address.store(address, Relaxed);
        address
    }
}
