//! Where exception objects are built: on the heap, or in the reserve once that is exhausted.
//!
//! Both C++ runtimes end an exception's life with `free`, so only allocation is replaced.

mod reserve;
mod thread_state;

pub use thread_state::allocate_thread_state;

use crate::exception::HEADER_SIZE;
use crate::statistics::Event;
use crate::{settings, system};
use core::mem::transmute;
use opnew_sys::bound_address;
use opnew_unwind::{Frame, Module, Walker};
use reserve::Reserve;

static RESERVE: Reserve = Reserve::new();

/// `__cxa_allocate_exception`: room for an object of `size` bytes, after a zeroed header.
pub extern "C" fn allocate_exception(size: usize) -> *mut u8 {
    match allocate(size.saturating_add(HEADER_SIZE)) {
        Some(header) => header.wrapping_add(HEADER_SIZE),
        None => ask_runtime(&system::ALLOCATE, size),
    }
}

/// `__cxa_allocate_dependent_exception`: a zeroed header.
pub extern "C" fn allocate_dependent_exception() -> *mut u8 {
    allocate(HEADER_SIZE).unwrap_or_else(|| ask_runtime(&system::ALLOCATE_DEPENDENT, 0))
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
    let block = unsafe { transmute::<usize, extern "C" fn(usize) -> *mut u8>(malloc) }(size);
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
    let here = Frame::here();
    let is_foreign =
        |&pc: &usize| Module::containing(pc).is_some_and(|module| !module.elf().is_own());
    // SAFETY: the frame is this function's. Both allocators take a size at most.
    unsafe {
        let caller = Walker::new(here).find(is_foreign).unwrap_or(here.pc);
        transmute::<usize, extern "C" fn(usize) -> *mut u8>(function.require(caller))(size)
    }
}
