//! The life of a block: allocation, release, quarantine and reuse.

use core::ptr::NonNull;

use opnew_abi::{Backend, Form, MIN_ALIGN, Release, Request, Usage, glibc};
use opnew_format::StackId;
use opnew_format::check::{Noticed, Releaser};
use opnew_record::capture;
use opnew_sys::pages::PAGE;

use crate::heap::signature::{self, SIGNATURE};
use crate::heap::{self, Block, Class, Slot, large};
use crate::pairing::Target;
use crate::ration::Ration;
use crate::thread::{self, Local, Thread};
use crate::{counts, damage, fail_new, guard, pairing};

/// The allocator that checks every call.
pub struct Checker;

const ORDINARY_SIZE: usize = Class::FINE - 2 * SIGNATURE;
/// Large blocks are all fenced at their release until this many bytes of them have been.
const FREELY_FENCED_BYTES: usize = 128 << 20;

impl Backend for Checker {
    #[inline(always)]
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        let thread = Thread::current()?;
        // The slot is seldom in the processor's nearest cache, and can arrive while the stack is taken.
        let slot = ordinary_slot(thread, request).inspect(|slot| slot.prefetch());
        let stack = capture();
        let Some(slot) = slot else { return allocate_any(thread, request, stack) };
        let request = Request { align: 0, ..request };
        hand_out(thread, place_in(slot, request, stack), request, stack)
    }

    #[inline(always)]
    unsafe fn release(pointer: NonNull<u8>, release: Release) {
        let Some(thread) = Thread::current() else { return };
        let address = pointer.as_ptr() as usize;
        // The block's record is seldom in the cache, and can arrive while the stack is taken.
        let slot = heap::slot_at(address).inspect(|slot| slot.prefetch());
        let stack = capture();
        match slot.and_then(|slot| slot.block().as_ordinary(address, release)) {
            Some(block) if retire(thread, block, stack) => {}
            _ => release_any(thread, pointer, release, stack),
        }
    }

    unsafe fn resize(pointer: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        let thread = Thread::current()?;
        let stack = capture();
        match pairing::target(pointer, Release::new(Form::Malloc), Releaser::Realloc, stack) {
            Target::Block(old) => reallocate(thread, old, size, stack),
            // SAFETY: the block is glibc's.
            Target::Glibcs => unsafe { glibc::resize(pointer, size) },
            Target::Nothing => allocate_any(thread, Request::new(size, Form::Malloc), stack),
        }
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
        thread::publish_totals();
        let live = counts::live_bytes();
        Usage { live, mapped: live, ..Usage::default() }
    }

    /// Released memory is evidence, and stays.
    fn purge() -> usize {
        0
    }
}

/// A slot for a small block that needs nothing special, as most do.
#[inline(always)]
fn ordinary_slot(thread: &Thread, request: Request) -> Option<Slot> {
    // SAFETY: the calling thread's state, used by nothing else during this call.
    let local = unsafe { thread.local() };
    (request.size <= ORDINARY_SIZE && request.align == 0 && local.is_plain).then_some(())?;
    local.cache.take(plain_class(request.size, MIN_ALIGN)?)
}

#[inline(never)]
fn allocate_any(thread: &Thread, request: Request, stack: StackId) -> Option<NonNull<u8>> {
    hand_out(thread, place(thread, request, stack)?, request, stack)
}

#[inline(always)]
fn hand_out(
    thread: &Thread,
    block: Block,
    request: Request,
    stack: StackId,
) -> Option<NonNull<u8>> {
    if request.zeroed && !block.slot.class().is_large() {
        clear(block);
    }
    commit(thread, block, stack)
}

fn clear(block: Block) {
    // SAFETY: the block's own bytes.
    unsafe { (block.start() as *mut u8).write_bytes(0, block.size()) };
}

#[inline(always)]
fn commit(thread: &Thread, block: Block, stack: StackId) -> Option<NonNull<u8>> {
    signature::sign(block);
    block.publish_live(stack, thread.generation());
    thread.count_allocation(block.size());
    NonNull::new(block.start() as *mut u8)
}

/// Finds a vacant slot, and the block's place in it.
#[inline(always)]
fn place(thread: &Thread, request: Request, stack: StackId) -> Option<Block> {
    // SAFETY: the calling thread's state, used by nothing else during this call.
    let local = unsafe { thread.local() };
    if !local.is_plain {
        if request.form != Form::Malloc && fail_new::should_fail(request.size, stack) {
            return None;
        }
        if let Some(guarded) = guard::place(local, request, stack) {
            thread.counts.guarded_allocations.add(1);
            return Some(guarded);
        }
    }
    match plain_class(request.size, request.align.max(MIN_ALIGN)) {
        Some(class) => Some(place_in(local.cache.take(class)?, request, stack)),
        None => place_large(request, request.size, stack),
    }
}

#[inline(always)]
fn plain_class(size: usize, align: usize) -> Option<Class> {
    // A page-aligned block shares no page, for the program may protect it.
    let size = if align == PAGE {
        size.max(1).saturating_add(PAGE - 1) & !(PAGE - 1)
    } else {
        size.max(1)
    };
    Class::plain(size.saturating_add(align + SIGNATURE)).filter(|_| align <= PAGE)
}

#[inline(always)]
fn place_in(slot: Slot, request: Request, stack: StackId) -> Block {
    damage::reclaim(slot.block(), stack);
    let align = request.align.max(MIN_ALIGN);
    Block::new(slot, (slot.start() + SIGNATURE + align - 1) & !(align - 1), request)
}

#[cold]
fn place_large(request: Request, capacity: usize, stack: StackId) -> Option<Block> {
    let slot = large::take(Class::LARGE, SIGNATURE, capacity, request.align)?;
    let (former, block) = (slot.block(), Block::new(slot, slot.start() + SIGNATURE, request));
    damage::reclaim(former, stack);
    if request.zeroed && former.is_used() {
        clear(block);
    }
    Some(block)
}

/// False if the block is no longer live, because another thread is releasing it too.
#[inline(always)]
fn retire(thread: &Thread, block: Block, stack: StackId) -> bool {
    inspect(block, stack);
    let is_plain = block.slot.class().is_plain();
    if is_plain && !thread::has_company() {
        block.slot.vacate();
    } else if !block.claim() {
        return false;
    }
    thread.count_release(block.size());
    // SAFETY: the calling thread's state, used by nothing else during this call.
    let local = unsafe { thread.local() };
    if is_plain {
        quarantine(local, block, stack);
    } else {
        retire_pages(thread, local, block, stack);
    }
    true
}

#[inline(always)]
fn inspect(block: Block, stack: StackId) {
    if !signature::is_unharmed(block) {
        damage::investigate(block.slot.pack(), Noticed::AtRelease, stack);
    }
}

#[inline(always)]
fn poison(block: Block, stack: StackId, is_brief: bool) {
    block.publish_poisoned(stack, signature::poison(block, is_brief), is_brief);
}

#[inline(always)]
fn quarantine(local: &mut Local, block: Block, stack: StackId) {
    let is_brief = local.poisoned.is_busy(stack);
    poison(block, stack, is_brief);
    local.poisoned.hold(block.slot, is_brief, &mut local.cache);
}

/// Retires a large or guarded block.
#[inline(never)]
fn retire_pages(thread: &Thread, local: &mut Local, block: Block, stack: StackId) {
    static LARGE_FENCES: Ration = Ration::new();
    let class = block.slot.class();
    if large::can_be_kept(block) && !LARGE_FENCES.grants(stack, block.size(), FREELY_FENCED_BYTES) {
        poison(block, stack, false);
        large::keep(block);
    } else if class.is_large() {
        large::fence(block, stack);
        thread.counts.guarded_releases.add(class.is_guarded().into());
    } else if guard::fence_released(block, stack) {
        local.fenced.hold(block.slot, &mut local.cache);
        thread.counts.guarded_releases.add(1);
    } else {
        quarantine(local, block, stack);
    }
}

#[inline(never)]
fn release_any(thread: &Thread, pointer: NonNull<u8>, release: Release, stack: StackId) {
    loop {
        match pairing::target(pointer, release, pairing::releaser(release.form), stack) {
            Target::Block(block) if !retire(thread, block, stack) => {}
            // SAFETY: the block is glibc's.
            Target::Glibcs => return unsafe { glibc::release(pointer) },
            _ => return,
        }
    }
}

/// A small block always moves, so that a pointer kept across `realloc` is caught. Others use the
/// room that they have, or a buffer that changes in small steps would take quadratic time.
fn reallocate(thread: &Thread, old: Block, size: usize, stack: StackId) -> Option<NonNull<u8>> {
    let request = Request::new(size, Form::Malloc);
    let class = old.slot.class();
    let must_move =
        old.size() < PAGE || old.align() != 0 || class.is_guarded() || guard::covers(stack);
    let capacity = match class {
        _ if must_move => 0,
        Class::LARGE => large::capacity(old),
        _ => old.slot_end() - SIGNATURE - old.start(),
    };
    if (capacity / 4 + 1..=capacity).contains(&size) {
        return resize_in_place(thread, old, request, stack);
    }
    let new = if class == Class::LARGE && !must_move && size > capacity {
        let roomy = place_large(request, size.saturating_add(size / 2), stack);
        commit(thread, roomy.or_else(|| place_large(request, size, stack))?, stack)?
    } else {
        allocate_any(thread, request, stack)?
    };
    // SAFETY: two live blocks, each at least this long.
    unsafe { new.as_ptr().copy_from_nonoverlapping(old.start() as _, size.min(old.size())) };
    if !retire(thread, old, stack) {
        pairing::judge(old.start(), Release::new(Form::Malloc), Releaser::Realloc, stack);
    }
    Some(new)
}

fn resize_in_place(
    thread: &Thread,
    old: Block,
    request: Request,
    stack: StackId,
) -> Option<NonNull<u8>> {
    inspect(old, stack);
    old.excuse();
    thread.count_release(old.size());
    commit(thread, Block::new(old.slot, old.start(), request), stack)
}
