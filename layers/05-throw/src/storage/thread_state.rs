//! A C++ runtime that was loaded late gets its thread-local block at a thread's first throw. The
//! loader ends the process if `malloc` fails then, so that one request may use the reserve too.

use super::from_reserve;
use core::ffi::CStr;
use core::ptr::NonNull;
use opnew_sys::elf;
use opnew_unwind::{Frame, Module, Walker};

/// Both runtimes need less, and the loader never resizes anything this small.
const LARGEST: usize = 128;
const RUNTIME_MARK: &CStr = c"__cxa_get_globals";

/// For `malloc`, once it has failed. `None` unless the loader is asking for a C++ runtime.
#[cold]
pub fn allocate_thread_state(size: usize) -> Option<NonNull<u8>> {
    // A walk takes stack, which cannot grow when it is address space that has run out.
    (size <= LARGEST && runtime_lacks_block()).then_some(())?;
    // SAFETY: the frame is this function's.
    let frames = unsafe { Walker::new(Frame::here()) };
    let modules = frames.take(16).filter_map(Module::containing).map(|module| *module.elf());
    let mut callers = modules.filter(|module| !module.is_own());
    let loader = callers.next().filter(|module| module.symbol(c"__tls_get_addr").is_some())?;
    callers.find(|module| module.bias != loader.bias)?.symbol(RUNTIME_MARK)?;
    NonNull::new(from_reserve(size)?)
}

fn runtime_lacks_block() -> bool {
    let lacking = |module: elf::Module, has_block: bool| {
        (!has_block && module.segments_of(libc::PT_TLS).next().is_some()).then_some(())?;
        module.symbol(RUNTIME_MARK)
    };
    elf::find_with_thread_block(lacking).is_some()
}
