//! One heap a process.
//!
//! An executable's own symbols beat a preloaded library's. So a copy of opnew that is linked in
//! looks for a [`Host`] at its first call, and then sends everything there.

use crate::foreign::debugger::Debugger;
use crate::{Backend, Release, Request, Usage, replacements};
use core::ptr::NonNull;
use opnew_sys::{bound_address, elf};

/// A backend as other copies of opnew call it. If this layout changes, so must the symbols' names.
#[repr(C)]
pub struct Host {
    pub(crate) allocate: extern "C" fn(Request) -> Option<NonNull<u8>>,
    pub(crate) release: unsafe extern "C" fn(NonNull<u8>, Release),
    pub(crate) resize: unsafe extern "C" fn(NonNull<u8>, usize) -> Option<NonNull<u8>>,
    pub(crate) usable_size: unsafe extern "C" fn(NonNull<u8>) -> usize,
    pub(crate) owns: extern "C" fn(NonNull<u8>) -> bool,
    pub(crate) usage: extern "C" fn() -> Usage,
    pub(crate) purge: extern "C" fn() -> usize,
    pub(crate) sees_every_block: extern "C" fn() -> bool,
    welcome: extern "C" fn(usize, usize),
}

/// Gives a backend's method the C calling convention.
macro_rules! in_c {
    ($method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {{
        extern "C" fn $method<B: Backend>($($argument: $type),*) $(-> $result)? {
            // SAFETY: the table marks the unsafe methods as such, and their callers answer.
            #[allow(unused_unsafe)]
            unsafe { B::$method($($argument),*) }
        }
        $method::<B>
    }};
}

impl Host {
    pub const fn of<B: Backend>() -> Self {
        Self {
            allocate: in_c!(allocate(request: Request) -> Option<NonNull<u8>>),
            release: crate::malloc::release::<B>,
            resize: in_c!(resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>>),
            usable_size: in_c!(usable_size(block: NonNull<u8>) -> usize),
            owns: in_c!(owns(block: NonNull<u8>) -> bool),
            usage: in_c!(usage() -> Usage),
            purge: in_c!(purge() -> usize),
            sees_every_block: in_c!(sees_every_block() -> bool),
            welcome: replacements::welcome_guest,
        }
    }

    /// Whoever should serve this copy's blocks, unless that is this copy itself.
    pub(crate) fn find() -> Option<&'static Self> {
        static DEBUGGER: Host = Host::of::<Debugger>();
        if Debugger::is_present() {
            return Some(&DEBUGGER);
        }
        // The first shared library, or else an archive that is linked beside `opnew::Global`.
        let address = elf::find_module(|module| module.symbol(c"opnew_host_1"))
            .or(bound_address!("opnew_linked_host_1"))?;
        // SAFETY: the export macro defines both names as a `Host`.
        let host = unsafe { &*(address as *const Self) };
        let own: extern "C" fn(usize, usize) = replacements::welcome_guest;
        (!core::ptr::fn_addr_eq(host.welcome, own)).then(|| {
            let [start, end] = replacements::own_entry_points();
            (host.welcome)(start, end);
            host
        })
    }
}
