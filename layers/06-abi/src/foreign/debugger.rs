//! Under a sanitizer or Valgrind, opnew passes every block on, so that the tool sees them all.

use super::{Functions, glibc};
use crate::{Backend, MIN_ALIGN, Release, Request};
use core::ptr::NonNull;
use opnew_sys::bound_address;
use opnew_sys::elf::{self, Module};

pub struct Debugger;

impl Debugger {
    pub fn is_present() -> bool {
        Self::functions().is_some()
    }

    fn functions() -> Option<&'static Functions> {
        static SANITIZER: Functions = Functions::new();
        static VALGRIND: Functions = Functions::new();
        if bound_address!("__sanitizer_get_allocated_size").is_some() {
            let names = [
                c"__interceptor_memalign",
                c"__interceptor_free",
                c"__interceptor_realloc",
                c"__interceptor_malloc_usable_size",
            ];
            return SANITIZER.find(names, |name| elf::find_module(|module| module.symbol(name)));
        }
        // Valgrind catches calls to glibc's functions. Only its tools that do so load a library.
        let is_tool = |module: Module| {
            let name = module.file_name();
            (name.starts_with(b"vgpreload_") && !name.starts_with(b"vgpreload_core")).then_some(())
        };
        if !VALGRIND.found.load(core::sync::atomic::Ordering::Relaxed) {
            elf::find_module(is_tool)?;
        }
        VALGRIND.find(glibc::NAMES, glibc::symbol)
    }
}

impl Backend for Debugger {
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        let block = Self::functions()?.allocate(request.size, request.align.max(MIN_ALIGN))?;
        if request.zeroed {
            // SAFETY: the block is new, and that large.
            unsafe { block.write_bytes(0, request.size) };
        }
        Some(block)
    }

    unsafe fn release(block: NonNull<u8>, _: Release) {
        // SAFETY: the caller owns the block.
        Self::functions().inspect(|functions| unsafe { functions.release(block) });
    }

    unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the caller owns the block.
        unsafe { Self::functions()?.resize(block, size) }
    }

    unsafe fn usable_size(block: NonNull<u8>) -> usize {
        // SAFETY: the caller owns the block.
        Self::functions().map_or(0, |functions| unsafe { functions.usable_size(block) })
    }
}
