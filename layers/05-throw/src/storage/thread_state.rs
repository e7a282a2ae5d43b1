//! A C++ runtime that was loaded late gets its thread-local block at a thread's first throw. The
//! loader ends the process if `malloc` fails then, so that one request may use the reserve too.

use super::from_reserve;
use core::ptr::NonNull;
use opnew_unwind::{Frame, Module, Walker};

/// Both runtimes need less, and the loader never resizes anything this small.
const LARGEST: usize = 128;

/// For `malloc`, once it has failed. `None` unless the loader is asking for a C++ runtime.
#[cold]
pub fn allocate_thread_state(size: usize) -> Option<NonNull<u8>> {
    (size <= LARGEST).then_some(())?;
    // SAFETY: the frame is this function's.
    let frames = unsafe { Walker::new(Frame::here()) };
    let modules = frames.take(16).filter_map(Module::containing).map(|module| *module.elf());
    let mut callers = modules.filter(|module| !module.is_own());
    let loader = callers.next().filter(|module| module.symbol(c"__tls_get_addr").is_some())?;
    callers.find(|module| module.bias != loader.bias)?.symbol(c"__cxa_get_globals")?;
    NonNull::new(from_reserve(size)?)
}
