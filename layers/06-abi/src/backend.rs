//! What an allocator must do for this crate to make it a C and C++ runtime.

use crate::regions::HeapCalls;
use core::ptr::NonNull;
use opnew_heap::Usage;

/// Every block is aligned to at least this.
pub const MIN_ALIGN: usize = 16;

/// The family of calls that a block is allocated or released through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Form {
    /// The `malloc` family, and Rust's global allocator.
    Malloc,
    New,
    NewArray,
    /// `opnew::pooled` and `opnew::allocator`.
    Pool,
    /// An object in an `opnew::arena` or `opnew::heap`. Plain `delete` may release a heap's.
    Region,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Request {
    /// May be zero, or far too large.
    pub size: usize,
    /// The power of two that the program asked for, or zero if it named none.
    pub align: usize,
    pub form: Form,
    pub zeroed: bool,
    pub nothrow: bool,
}

impl Request {
    pub const fn new(size: usize, form: Form) -> Self {
        Self { size, align: 0, form, zeroed: false, nothrow: false }
    }
}

/// What the program said about a block when it released it. Any of it may be wrong.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Release {
    /// The size given to a sized form, or [`Release::UNSIZED`].
    pub size: usize,
    /// The alignment given to an aligned form, or zero.
    pub align: usize,
    pub form: Form,
}

impl Release {
    pub const UNSIZED: usize = usize::MAX;

    pub const fn new(form: Form) -> Self {
        Self { size: Self::UNSIZED, align: 0, form }
    }
}

/// No method may change `errno` or unwind.
pub trait Backend {
    /// Whether entry points try the heap's thread cache before they call the backend.
    const CACHED: bool = false;

    /// For a backend that is not [`Self::CACHED`]: a small block that it need not see, if one is at hand.
    #[inline(always)]
    fn pop_unseen(_size: usize) -> Option<NonNull<u8>> {
        None
    }

    /// Caches a released block that the backend need not see, or else fails.
    ///
    /// # Safety
    /// `block` is null, or live and not used again.
    #[inline(always)]
    unsafe fn push_unseen(_block: *mut u8) -> bool {
        false
    }

    /// `None` means out of memory. The caller sets `errno` or runs the new_handler.
    fn allocate(request: Request) -> Option<NonNull<u8>>;

    /// # Safety
    /// The program promises that `block` is live. It may be glibc's.
    unsafe fn release(block: NonNull<u8>, release: Release);

    /// `realloc` to a size above zero. On `None` the block is unchanged.
    ///
    /// # Safety
    /// As for [`Backend::release`].
    unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>>;

    /// # Safety
    /// As for [`Backend::release`].
    unsafe fn usable_size(block: NonNull<u8>) -> usize;

    /// Whether `block` is one of its own. Any address may be asked about.
    fn owns(block: NonNull<u8>) -> bool {
        opnew_heap::Owned::find(block).is_some()
    }

    /// For `opnew_get_stats` and `mallinfo`.
    fn usage() -> Usage {
        opnew_heap::usage()
    }

    /// For `opnew_purge` and `malloc_trim`. Returns how many bytes went back to the kernel.
    fn purge() -> usize {
        opnew_heap::purge()
    }

    /// Another copy of opnew's separate heaps, to be used in place of this one's.
    fn borrowed_heaps() -> Option<&'static HeapCalls> {
        None
    }

    /// Whether arenas and separate heaps must allocate each object through the backend.
    fn sees_every_block() -> bool {
        true
    }
}
