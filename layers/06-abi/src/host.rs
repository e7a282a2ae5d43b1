//! One heap a process.
//!
//! An executable's own symbols beat a preloaded library's. So a copy of opnew that is linked in
//! looks for a [`Host`] at its first call, and then sends everything there. A copy that is loaded
//! later goes where the executable's went.

use crate::foreign::debugger::Debugger;
use crate::foreign::incumbent::Incumbent;
use crate::regions::HeapCalls;
use crate::{Backend, Release, Request, Usage, replacements};
use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use opnew_heap::Follower;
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
    heaps: HeapCalls,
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

static IS_LIBRARY: AtomicBool = AtomicBool::new(false);
static DEBUGGER: Host = Host::of::<Debugger>();
static INCUMBENT: Host = Host::of::<Incumbent>();

impl Host {
    /// The kind of the archive's note. It holds the distance to a function that names a host.
    pub const NOTE: u32 = 1;
    /// What each of opnew's shared libraries exports its own as.
    pub(crate) const SYMBOL: &CStr = c"opnew_host_1";

    pub const fn of<B: Backend>() -> Self {
        Self {
            allocate: in_c!(allocate(request: Request) -> Option<NonNull<u8>>),
            release: crate::malloc::release::<B>,
            resize: crate::malloc::resize::<B>,
            usable_size: in_c!(usable_size(block: NonNull<u8>) -> usize),
            owns: in_c!(owns(block: NonNull<u8>) -> bool),
            usage: in_c!(usage() -> Usage),
            purge: in_c!(purge() -> usize),
            sees_every_block: in_c!(sees_every_block() -> bool),
            heaps: HeapCalls::of::<B>(),
            welcome,
        }
    }

    /// Whoever should serve this copy's blocks, unless that is this copy itself.
    pub(crate) fn find() -> Option<&'static Self> {
        if Debugger::is_present() {
            return Some(&DEBUGGER);
        }
        let is_another = |host: &&Self| !core::ptr::fn_addr_eq(host.welcome, welcome as Welcome);
        let first = Self::of_executable().filter(is_another).or_else(Self::of_first_library);
        let is_library = first.is_some();
        first.filter(is_another).or_else(|| Incumbent::must_serve(is_library).then_some(&INCUMBENT))
    }

    fn of_executable() -> Option<&'static Self> {
        let note = elf::find_module(Some)?.note(c"opnew", Self::NOTE)?;
        let distance = i32::from_le_bytes(*note.first_chunk()?);
        let address = note.as_ptr().addr().wrapping_add(distance as usize);
        // SAFETY: the export macro points the note at `Production::serving`.
        Some(unsafe { core::mem::transmute::<usize, extern "C" fn() -> &'static Self>(address) }())
    }

    fn of_first_library() -> Option<&'static Self> {
        let address = elf::find_module(|module| module.symbol(Self::SYMBOL))?;
        // SAFETY: the export macro defines the name as a `Host`, in a library that stays loaded.
        Some(unsafe { &*(address as *const Self) })
    }

    /// Tells the host that this copy's entry points are no replacements of the program's, and
    /// lets them use its thread caches if it has opened those.
    pub(crate) fn join(&self) {
        if core::ptr::eq(self, &DEBUGGER) || self.is_incumbent() {
            return;
        }
        opnew_heap::become_guest();
        replacements::open_gates();
        let [start, end] = replacements::own_entry_points();
        let is_executable = Module::containing(start).is_some_and(|module| module.name.is_empty());
        IS_LIBRARY.store(!is_executable, Relaxed);
        // A library may be unloaded, and then the host could not call it.
        (self.welcome)(start, end, is_executable.then_some(opnew_heap::follow));
    }

    /// Whether this is the program's own allocator, and so will not count or record any throw.
    pub(crate) fn is_incumbent(&self) -> bool {
        core::ptr::eq(self, &INCUMBENT)
    }

    /// The host's separate heaps, if this copy is in a library: `delete` would never reach its own.
    pub(crate) fn heaps_for_library(&self) -> Option<&HeapCalls> {
        IS_LIBRARY.load(Relaxed).then_some(&self.heaps)
    }
}

/// Makes the executable's copy hand over now, so that it is not taken for the program's own allocator.
pub fn greet_linked_copy() {
    Host::of_executable();
}

extern "C" fn welcome(start: usize, end: usize, follower: Option<Follower>) {
    replacements::note_guest(start..end);
    follower.into_iter().for_each(opnew_heap::add_follower);
}
