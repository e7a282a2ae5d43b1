//! The backend of `libopnew.so`, `libopnew.a` and `opnew::Global`: the heap, and its modes.

mod modes;
mod report;
mod role;

use crate::host::Host;
use crate::regions::HeapCalls;
use crate::{Backend, Plain, Release, Request, Usage, glibc};
use core::ptr::NonNull;
use modes::Modes;
use opnew_heap::Owned;
use role::{Role, role};

pub struct Production;

impl Production {
    /// Settles who serves this process, if its first allocation has not already.
    pub extern "C" fn start() {
        role();
    }

    /// The copy that serves this one's blocks, which may be itself.
    pub extern "C" fn serving() -> &'static Host {
        static OWN: Host = Host::of::<Production>();
        if let Role::Guest(host) = role() { host } else { &OWN }
    }

    /// Runs at exit, or before this code is unloaded. Prints what `--stats` asked for.
    pub extern "C" fn finish() {
        opnew_heap::stop_watching_threads();
        if let Role::Modes(modes) = role() {
            report::print(modes);
        }
    }
}

impl Backend for Production {
    const CACHED: bool = true;

    #[inline(always)]
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        match role() {
            Role::Plain => Plain::allocate(request),
            Role::Modes(modes) => modes.allocate(request),
            Role::Guest(host) => (host.allocate)(request),
        }
    }

    #[inline(always)]
    unsafe fn release(block: NonNull<u8>, release: Release) {
        // SAFETY: the caller owns the block, and it goes back to whoever made it.
        unsafe {
            match (Owned::find(block), role()) {
                (Some(owned), Role::Modes(modes)) => modes.release(owned),
                (Some(owned), _) => owned.release(),
                (None, Role::Guest(host)) => (host.release)(block, release),
                (None, _) => glibc::release(block),
            }
        }
    }

    #[inline]
    unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: as in `release`.
        unsafe {
            match (Owned::find(block), role()) {
                (Some(owned), Role::Modes(modes)) => Modes::resize(modes, block, owned, size),
                (Some(owned), _) => owned.resize(size),
                (None, Role::Guest(host)) => (host.resize)(block, size),
                (None, _) => glibc::resize(block, size),
            }
        }
    }

    #[inline]
    unsafe fn usable_size(block: NonNull<u8>) -> usize {
        // SAFETY: as in `release`.
        Owned::find(block).map(Owned::usable_size).unwrap_or_else(|| unsafe {
            match role() {
                Role::Guest(host) => (host.usable_size)(block),
                _ => glibc::usable_size(block),
            }
        })
    }

    fn owns(block: NonNull<u8>) -> bool {
        Owned::find(block).is_some() || matches!(role(), Role::Guest(host) if (host.owns)(block))
    }

    fn usage() -> Usage {
        if let Role::Guest(host) = role() { (host.usage)() } else { opnew_heap::usage() }
    }

    fn purge() -> usize {
        if let Role::Guest(host) = role() { (host.purge)() } else { opnew_heap::purge() }
    }

    #[inline(always)]
    fn borrowed_heaps() -> Option<&'static HeapCalls> {
        if let Role::Guest(host) = role() { host.heaps_for_library() } else { None }
    }

    fn sees_every_block() -> bool {
        match role() {
            Role::Plain => false,
            Role::Modes(_) => true,
            Role::Guest(host) => (host.sees_every_block)(),
        }
    }
}
