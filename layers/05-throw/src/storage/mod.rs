//! Where exception objects are built: on the heap, or in the reserve once that is exhausted.
//!
//! Both C++ runtimes end an exception's life with `free`, so only allocation is replaced.

mod reserve;
mod thread_state;

pub use thread_state::allocate_thread_state;

use crate::exception::HEADER_SIZE;
use crate::statistics::Event;
use crate::{settings, system};
use core::ffi::CStr;
use core::mem::transmute;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use opnew_sys::bound_address;
use opnew_unwind::{Frame, foreign_callers};
use reserve::Reserve;

static RESERVE: Reserve = Reserve::new();

/// `__cxa_allocate_exception`: room for an object of `size` bytes, after a zeroed header.
pub extern "C" fn allocate_exception(size: usize) -> *mut u8 {
    static REPLACEMENT: Replacement = Replacement::new();
    if let Some(own) = REPLACEMENT.get(&system::ALLOCATE, c"__cxa_free_exception") {
        return own(size);
    }
    match allocate(size.saturating_add(HEADER_SIZE)) {
        Some(header) => header.wrapping_add(HEADER_SIZE),
        None => ask_runtime(&system::ALLOCATE, size),
    }
}

/// `__cxa_allocate_dependent_exception`: a zeroed header.
pub extern "C" fn allocate_dependent_exception() -> *mut u8 {
    static REPLACEMENT: Replacement = Replacement::new();
    let function = &system::ALLOCATE_DEPENDENT;
    match REPLACEMENT.get(function, c"__cxa_free_dependent_exception") {
        Some(own) => own(0),
        None => allocate(HEADER_SIZE).unwrap_or_else(|| ask_runtime(function, 0)),
    }
}

/// `malloc`, and both of the functions above, take a size at most.
type Allocator = extern "C" fn(usize) -> *mut u8;

/// An allocator in one of the program's libraries, looked for once.
struct Replacement(AtomicUsize);

impl Replacement {
    const NONE: usize = 1;

    const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline(always)]
    fn get(&self, function: &system::Function, partner: &CStr) -> Option<Allocator> {
        if self.0.load(Relaxed) == Self::NONE {
            return None;
        }
        core::hint::cold_path();
        if self.0.load(Relaxed) == 0 {
            self.0.store(function.replacement(partner).unwrap_or(Self::NONE), Relaxed);
        }
        let address = self.0.load(Relaxed);
        // SAFETY: that is its signature.
        (address != Self::NONE).then(|| unsafe { transmute::<usize, Allocator>(address) })
    }
}

/// Takes `block` back if it came from the reserve. For `free`, on blocks that the heap disowns.
///
/// # Safety
/// If it did, nothing uses it any more.
pub unsafe fn release_reserved(block: *mut u8) -> bool {
    // SAFETY: the caller's promise.
    unsafe { RESERVE.release(block) }
}

#[inline(always)]
fn allocate(size: usize) -> Option<*mut u8> {
    // The process's own `malloc`, to match the `free` that the runtime will call.
    let malloc = bound_address!(defined "malloc")?;
    // SAFETY: that is its signature.
    let block = unsafe { transmute::<usize, Allocator>(malloc) }(size);
    if block.is_null() {
        return from_reserve(size);
    }
    // SAFETY: the block has room for a header.
    unsafe { block.write_bytes(0, HEADER_SIZE) };
    Some(block)
}

#[cold]
fn from_reserve(size: usize) -> Option<*mut u8> {
    settings::owns_free().then(|| RESERVE.take(size))?.inspect(|_| Event::ReserveUsed.count())
}

/// The runtime has a small pool of its own, and terminates the program when that is empty.
#[cold]
fn ask_runtime(function: &system::Function, size: usize) -> *mut u8 {
    // SAFETY: the walk ends here, and the function is an allocator.
    unsafe {
        let caller = foreign_callers().next().map_or(Frame::here().pc, |(pc, _)| pc);
        transmute::<usize, Allocator>(function.require(caller))(size)
    }
}
