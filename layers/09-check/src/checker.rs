//! The life of a block: allocation, release, quarantine and reuse.

use core::ptr::NonNull;

use opnew_abi::{Backend, Form, MIN_ALIGN, Release, Request, Usage, glibc};
use opnew_format::StackId;
use opnew_format::check::{Noticed, Releaser};
use opnew_record::capture;
use opnew_sys::pages::PAGE;

use crate::heap::signature::{self, SIGNATURE};
use crate::heap::{self, Block, Class, State, large};
use crate::thread::{self, Local, Thread};
use crate::{damage, fail_new, guard, pairing};

/// The allocator that checks every call.
pub struct Checker;

impl Backend for Checker {
    #[inline(always)]
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        let thread = Thread::current()?;
        NonNull::new(allocate(thread, request, capture())?.start() as *mut u8)
    }

    #[inline(always)]
    unsafe fn release(pointer: NonNull<u8>, release: Release) {
        let Some(thread) = Thread::current() else { return };
        let stack = capture();
        let address = pointer.as_ptr() as usize;
        match heap::find(address) {
            Some(block) if pairing::is_proper(block, address, release) => {
                retire(thread, block, stack)
            }
            _ => release_improperly(thread, pointer, release, stack),
        }
    }

    unsafe fn resize(pointer: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        let thread = Thread::current()?;
        let stack = capture();
        let address = pointer.as_ptr() as usize;
        let release = Release::new(Form::Malloc);
        let old = match heap::find(address) {
            Some(block) if pairing::is_proper(block, address, release) => Some(block),
            // SAFETY: the block is glibc's.
            None if pairing::is_glibcs(pointer) => return unsafe { glibc::resize(pointer, size) },
            _ => pairing::judge(address, release, Releaser::Realloc, stack),
        };
        NonNull::new(reallocate(thread, old, size, stack)?.start() as *mut u8)
    }

    /// No more than was asked for, so that a program that uses all of it stays off the signature.
    unsafe fn usable_size(pointer: NonNull<u8>) -> usize {
        match heap::find(pointer.as_ptr() as usize) {
            Some(block) if block.is_live() => block.size(),
            // SAFETY: the block is glibc's.
            None if pairing::is_glibcs(pointer) => unsafe { glibc::usable_size(pointer) },
            _ => 0,
        }
    }

    fn owns(pointer: NonNull<u8>) -> bool {
        heap::find(pointer.as_ptr() as usize).is_some()
    }

    fn usage() -> Usage {
        let live = thread::live_bytes();
        Usage { live, mapped: live, ..Usage::default() }
    }

    /// Released memory is evidence, and stays.
    fn purge() -> usize {
        0
    }
}

#[inline(always)]
fn allocate(thread: &Thread, request: Request, stack: StackId) -> Option<Block> {
    // SAFETY: the calling thread's state, used by nothing else during this call.
    let local = unsafe { thread.local() };
    let block = if local.is_plain {
        place(local, request, stack)
    } else {
        place_specially(thread, local, request, stack)
    }?;
    if request.zeroed && !block.slot.class().is_large() {
        // SAFETY: the block's own bytes. A large block's pages are fresh.
        unsafe { (block.start() as *mut u8).write_bytes(0, block.size()) };
    }
    commit(thread, block, stack);
    Some(block)
}

#[inline(always)]
fn commit(thread: &Thread, block: Block, stack: StackId) {
    signature::sign(block);
    block.publish_live(stack, thread.generation());
    thread.count_allocation(block.size());
}

/// Finds a vacant slot, and the block's place in it.
#[inline(always)]
fn place(local: &mut Local, request: Request, stack: StackId) -> Option<Block> {
    let align = request.align.max(MIN_ALIGN);
    let Some(class) =
        Class::plain(request.size.saturating_add(align + SIGNATURE)).filter(|_| align < PAGE)
    else {
        return place_large(request, request.size);
    };
    let slot = local
        .cache
        .take(class)
        .or_else(|| large::unmap_released().then(|| local.cache.take(class))?)?;
    damage::reclaim(slot.block(), stack);
    Some(Block::new(slot, (slot.start() + SIGNATURE + align - 1) & !(align - 1), request))
}

#[cold]
fn place_large(request: Request, capacity: usize) -> Option<Block> {
    let slot = large::take(Class::LARGE, SIGNATURE, capacity, request.align)?;
    Some(Block::new(slot, slot.start() + SIGNATURE, request))
}

#[inline(never)]
fn place_specially(
    thread: &Thread,
    local: &mut Local,
    request: Request,
    stack: StackId,
) -> Option<Block> {
    if request.form != Form::Malloc && fail_new::should_fail(request.size, stack) {
        return None;
    }
    let guarded = guard::place(&mut local.cache, request, stack);
    if guarded.is_some() {
        thread.counts.guarded_allocations.add(1);
    }
    guarded.or_else(|| place(local, request, stack))
}

#[inline(always)]
fn retire(thread: &Thread, block: Block, stack: StackId) {
    thread.count_release(block.size());
    // SAFETY: the calling thread's state, used by nothing else during this call.
    let local = unsafe { thread.local() };
    if !block.slot.class().is_plain() {
        return retire_pages(thread, local, block, stack);
    }
    if !signature::is_signed(block) {
        damage::investigate(block, Noticed::AtRelease, stack);
    }
    poison(local, block, stack);
}

#[inline(always)]
fn poison(local: &mut Local, block: Block, stack: StackId) {
    block.slot.vacate();
    signature::poison(block);
    block.publish_released(State::Poisoned, stack);
    local.poisoned.hold(block.slot, local.quarantine_limit, &mut local.cache);
}

/// Retires a large or guarded block.
#[inline(never)]
fn retire_pages(thread: &Thread, local: &mut Local, block: Block, stack: StackId) {
    if !signature::is_intact(block) {
        damage::investigate(block, Noticed::AtRelease, stack);
    }
    if block.slot.class().is_large() {
        large::release(block, stack);
    } else if guard::fence_released(block, stack) {
        local.fenced.hold(block.slot, guard::FENCED_QUARANTINE, &mut local.cache);
    } else {
        return poison(local, block, stack);
    }
    thread.counts.guarded_releases.add(usize::from(block.slot.class().is_guarded()));
}

#[cold]
fn release_improperly(thread: &Thread, pointer: NonNull<u8>, release: Release, stack: StackId) {
    let address = pointer.as_ptr() as usize;
    if !heap::is_own(address) && pairing::is_glibcs(pointer) {
        // SAFETY: the block is glibc's.
        unsafe { glibc::release(pointer) };
    } else if let Some(block) =
        pairing::judge(address, release, pairing::releaser(release.form), stack)
    {
        retire(thread, block, stack);
    }
}

/// A small block always moves, so that a pointer kept across `realloc` is caught. A large one
/// grows into spare room, or a buffer that grows in small steps would take quadratic time.
fn reallocate(thread: &Thread, old: Option<Block>, size: usize, stack: StackId) -> Option<Block> {
    let request = Request::new(size, Form::Malloc);
    let Some(old) = old else { return allocate(thread, request, stack) };
    let new = if old.slot.class() != Class::LARGE || size <= old.size() {
        allocate(thread, request, stack)?
    } else if size <= large::capacity(old) {
        return Some(grow_in_place(thread, old, request, stack));
    } else {
        let roomy = place_large(request, size.saturating_add(size / 2));
        let new = roomy.or_else(|| place_large(request, size))?;
        commit(thread, new, stack);
        new
    };
    // SAFETY: two live blocks, each at least this long.
    unsafe {
        (new.start() as *mut u8).copy_from_nonoverlapping(old.start() as _, size.min(old.size()))
    };
    retire(thread, old, stack);
    Some(new)
}

fn grow_in_place(thread: &Thread, old: Block, request: Request, stack: StackId) -> Block {
    if !signature::is_intact(old) {
        damage::investigate(old, Noticed::AtRelease, stack);
    }
    old.excuse();
    thread.count_release(old.size());
    let new = Block::new(old.slot, old.start(), request);
    commit(thread, new, stack);
    new
}
