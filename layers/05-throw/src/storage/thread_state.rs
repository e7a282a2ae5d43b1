//! A C++ runtime that was loaded late gets its thread-local block at a thread's first throw. The
//! loader ends the process if `malloc` fails then, so that one request may use the reserve too.

use super::from_reserve;
use crate::system::is_cxx_runtime;
use core::ptr::NonNull;
use opnew_sys::elf;
use opnew_unwind::foreign_callers;

/// Both runtimes need less, and the loader never resizes anything this small.
const LARGEST: usize = 128;

/// For a `malloc` that has failed, and returns to `caller`. `None` unless the loader is asking for
/// a C++ runtime.
#[cold]
pub fn allocate_thread_state(size: usize, caller: usize) -> Option<NonNull<u8>> {
    // An ordinary failure gets no further. A forked child may find the loader's lock held, and a
    // walk takes stack, which cannot grow when it is address space that has run out.
    let mut modules = elf::startup_modules().iter();
    (size <= LARGEST && modules.find(|module| module.contains(caller))?.is_loader())
        .then_some(())?;
    runtime_lacks_block().then(|| serve_runtime(size))?
}

fn runtime_lacks_block() -> bool {
    let lacks = |module: elf::Module, has_block: bool| {
        let has_locals = module.segments_of(libc::PT_TLS).next().is_some();
        (!has_block && has_locals && is_cxx_runtime(&module)).then_some(())
    };
    elf::find_with_thread_block(lacks).is_some()
}

#[inline(never)]
fn serve_runtime(size: usize) -> Option<NonNull<u8>> {
    // SAFETY: the walk ends here.
    let (_, asker) = unsafe { foreign_callers() }.find(|(_, module)| !module.is_loader())?;
    NonNull::new(is_cxx_runtime(&asker).then(|| from_reserve(size))??)
}
