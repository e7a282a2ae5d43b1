//! One heap a process.
//!
//! An executable's own symbols beat a preloaded library's. So a copy of opnew that is linked in
//! looks for a [`Host`] at its first call, and then sends everything there.

use crate::foreign::debugger::Debugger;
use crate::{Backend, Release, Request, Usage, replacements};
use core::ptr::NonNull;
use opnew_heap::Follower;
use opnew_sys::bound_address;
use opnew_sys::elf::{self, Module};

type Welcome = extern "C" fn(usize, usize, Option<Follower>);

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
    /// Takes the range of the guest's entry points, and how to share the thread caches with it.
    welcome: Welcome,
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

static DEBUGGER: Host = Host::of::<Debugger>();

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
            welcome,
        }
    }

    /// Whoever should serve this copy's blocks, unless that is this copy itself.
    pub(crate) fn find() -> Option<&'static Self> {
        if Debugger::is_present() {
            return Some(&DEBUGGER);
        }
        // The first shared library, or else an archive that is linked beside `opnew::Global`.
        let address = elf::find_module(|module| module.symbol(c"opnew_host_1"))
            .or(bound_address!("opnew_linked_host_1"))?;
        // SAFETY: the export macro defines both names as a `Host`.
        let host = unsafe { &*(address as *const Self) };
        (!core::ptr::fn_addr_eq(host.welcome, welcome as Welcome)).then_some(host)
    }

    /// Tells the host that this copy's entry points are no replacements of the program's, and
    /// lets them use its thread caches if it has opened those.
    pub(crate) fn join(&self) {
        if core::ptr::eq(self, &DEBUGGER) {
            return;
        }
        replacements::open_gates();
        let [start, end] = replacements::own_entry_points();
        // A library may be unloaded, and then the host could not call it.
        let is_executable = Module::containing(start).is_some_and(|module| module.name.is_empty());
        (self.welcome)(start, end, is_executable.then_some(opnew_heap::follow));
    }
}

extern "C" fn welcome(start: usize, end: usize, follower: Option<Follower>) {
    replacements::note_guest(start..end);
    follower.into_iter().for_each(opnew_heap::add_follower);
}
