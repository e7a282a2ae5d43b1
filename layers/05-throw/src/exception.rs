//! The header that a C++ runtime puts before an exception.
//!
//! libstdc++ and libc++abi lay it out alike, apart from its first two words. A dependent header,
//! made by `std::rethrow_exception`, has no object behind it and points at a primary's.

use core::ffi::{CStr, c_char};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// The ABI's `_Unwind_Exception`. Exceptions of every language have one.
#[repr(C, align(16))]
pub struct UnwindHeader {
    class: u64,
    cleanup: usize,
    /// `private_1`: zero, unless the unwinding is forced.
    stop_function: usize,
    /// `private_2`: the stack pointer of the frame that will catch.
    handler_sp: usize,
}

impl UnwindHeader {
    /// # Safety
    /// `header` is that of a live exception.
    #[inline(always)]
    pub unsafe fn is_forced(header: *const Self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { (*header).stop_function != 0 }
    }
}

#[repr(C)]
struct Header {
    /// libstdc++: the reference count, then padding. Neither is there in a dependent header.
    /// libc++abi: padding, then the reference count or a dependent's primary object.
    leading: [usize; 2],
    /// In a dependent header of libstdc++, the primary object instead.
    type_info: usize,
    destructor: usize,
    unexpected_handler: usize,
    terminate_handler: usize,
    next_caught: usize,
    /// Negative while the exception is being rethrown.
    handler_count: i32,
    selector: i32,
    /// The action record and the LSDA. Every search by a personality routine overwrites them,
    /// and only a violated exception specification reads them.
    notes: [usize; 2],
    landing_pad: usize,
    adjusted_object: usize,
    unwind: UnwindHeader,
}

pub const HEADER_SIZE: usize = size_of::<Header>();
const _: () = assert!(HEADER_SIZE == 128);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Gnu,
    Llvm,
}

/// What the search phase found, as a personality routine would leave it for the second phase.
#[derive(Clone, Copy)]
pub struct Handler {
    pub sp: usize,
    pub landing_pad: usize,
    pub selector: i32,
    /// What `__cxa_begin_catch` returns.
    pub adjusted_object: usize,
}

/// A live C++ exception.
#[derive(Clone, Copy)]
pub struct Exception {
    header: *mut Header,
}

/// The classes of primary exceptions. That of a dependent one is one more.
const GNU: u64 = u64::from_be_bytes(*b"GNUCC++\0");
const LLVM: u64 = u64::from_be_bytes(*b"CLNGC++\0");

impl Exception {
    /// `None` for an exception of another language, or with an unknown header.
    ///
    /// # Safety
    /// The exception is live, and stays so while the result is in use.
    #[inline(always)]
    pub(crate) unsafe fn from_unwind_header(unwind: *mut UnwindHeader) -> Option<Self> {
        let this = Self { header: unwind.wrapping_add(1).cast::<Header>().wrapping_sub(1) };
        // Before LLVM 10 the fields lay one word lower, so a count or a primary came first.
        // SAFETY: called only if the class says that the header is there.
        let has_known_layout = || match unsafe { (*this.header).leading[0] } {
            0 => true,
            first => !this.is_dependent() && first > u16::MAX.into(),
        };
        let class = this.class() & !1;
        (class == GNU || class == LLVM && has_known_layout()).then_some(this)
    }

    /// # Safety
    /// As for [`Exception::from_unwind_header`].
    pub(crate) unsafe fn from_object(object: usize) -> Option<Self> {
        // SAFETY: the unwind header ends where the object begins.
        unsafe { Self::from_unwind_header((object as *mut UnwindHeader).sub(1)) }
    }

    #[inline(always)]
    fn class(&self) -> u64 {
        // SAFETY: the exception is live.
        unsafe { (*self.unwind_header()).class }
    }

    #[inline(always)]
    fn is_dependent(&self) -> bool {
        self.class() & 1 == 1
    }

    #[inline(always)]
    pub(crate) fn vendor(&self) -> Vendor {
        if self.class() & !1 == GNU { Vendor::Gnu } else { Vendor::Llvm }
    }

    #[inline(always)]
    pub(crate) fn unwind_header(&self) -> *mut UnwindHeader {
        self.header.wrapping_add(1).cast::<UnwindHeader>().wrapping_sub(1)
    }

    /// The address of the thrown object.
    #[inline(always)]
    pub fn object(&self) -> usize {
        // SAFETY: the exception is live.
        unsafe {
            match (self.is_dependent(), self.vendor()) {
                (false, _) => self.header as usize + HEADER_SIZE,
                (true, Vendor::Gnu) => (*self.header).type_info,
                (true, Vendor::Llvm) => (*self.header).leading[1],
            }
        }
    }

    #[inline(always)]
    fn primary(&self) -> *mut Header {
        (self.object() - HEADER_SIZE) as *mut Header
    }

    /// The address of the thrown type's `std::type_info`.
    #[inline(always)]
    pub fn type_info(&self) -> usize {
        // SAFETY: a dependent exception keeps its primary alive.
        unsafe { (*self.primary()).type_info }
    }

    /// The mangled name of the thrown type.
    pub fn type_name(&self) -> &CStr {
        // SAFETY: a `type_info` is a vtable pointer and a name.
        unsafe {
            let name = *(self.type_info() as *const *const c_char).add(1);
            // GCC marks the names of local types with a star.
            CStr::from_ptr(name.add(usize::from(*name == b'*' as c_char)))
        }
    }

    /// Whether this comes from `throw;` or `std::rethrow_exception`.
    pub(crate) fn is_rethrown(&self) -> bool {
        // SAFETY: the exception is live.
        self.is_dependent() || unsafe { (*self.header).handler_count } < 0
    }

    /// Leaves the header as the system unwinder's search would, so that it can take over.
    #[inline(always)]
    pub(crate) fn set_handler(&self, handler: Handler) {
        // SAFETY: these fields belong to the thread that is unwinding.
        unsafe {
            (*self.header).selector = handler.selector;
            (*self.header).landing_pad = handler.landing_pad;
            (*self.header).adjusted_object = handler.adjusted_object;
            (*self.header).unwind.stop_function = 0;
            (*self.header).unwind.handler_sp = handler.sp;
        }
    }

    #[inline(always)]
    pub(crate) fn handler(&self) -> Handler {
        // SAFETY: as in `set_handler`.
        unsafe {
            Handler {
                sp: (*self.header).unwind.handler_sp,
                landing_pad: (*self.header).landing_pad,
                selector: (*self.header).selector,
                adjusted_object: (*self.header).adjusted_object,
            }
        }
    }

    /// Two words that last until the next search, ours or the system's.
    #[inline(always)]
    pub(crate) fn notes(&self) -> [usize; 2] {
        // SAFETY: as in `set_handler`.
        unsafe { (*self.header).notes }
    }

    #[inline(always)]
    pub(crate) fn set_notes(&self, notes: [usize; 2]) {
        // SAFETY: as in `set_handler`.
        unsafe { (*self.header).notes = notes };
    }

    /// Makes the runtime call `wrapper` in place of the object's destructor. Threads that share
    /// an `exception_ptr` may race here: they all store the same values.
    pub(crate) fn wrap_destructor(&self, wrapper: usize) {
        // SAFETY: the field is aligned, and the runtime reads it only after the last release.
        let destructor = unsafe { AtomicUsize::from_ptr(&raw mut (*self.primary()).destructor) };
        let original = destructor.load(Relaxed);
        if original != wrapper {
            self.padding().store(original, Relaxed);
            destructor.store(wrapper, Relaxed);
        }
    }

    /// The destructor that [`Exception::wrap_destructor`] replaced, or zero for a trivial one.
    pub(crate) fn wrapped_destructor(&self) -> usize {
        self.padding().load(Relaxed)
    }

    fn padding(&self) -> &AtomicUsize {
        let index = usize::from(self.vendor() == Vendor::Gnu);
        // SAFETY: the word is aligned, and the runtime does not use it.
        unsafe { AtomicUsize::from_ptr(&raw mut (*self.primary()).leading[index]) }
    }
}
