//! The backend that counts. A block that it picks gets a trailer and a line in the ledger.

use crate::ledger::{self, Allocation};
use crate::thread::Entered;
use crate::tool::origin_of;
use crate::trailer::{Block, TRAILER_SIZE};
use crate::{sampler, tracked};
use core::ptr::NonNull;
use opnew_abi::{Backend, Form, Plain, Release, Request};
use opnew_format::StackId;
use opnew_format::profile::Origin;
use opnew_format::trace::Stage;
use opnew_throw::Exception;

pub struct Profiler;

impl Backend for Profiler {
    #[inline(always)]
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        if sampler::skips(request.size) {
            Plain::allocate(request)
        } else {
            Self::allocate_counted(request)
        }
    }

    #[inline(always)]
    unsafe fn release(block: NonNull<u8>, release: Release) {
        // SAFETY: the caller's promise.
        unsafe {
            if tracked::contains(block) {
                Self::release_counted(block, release.form)
            } else {
                Plain::release(block, release)
            }
        }
    }

    #[inline(always)]
    unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        let is_picked = !sampler::skips(size) && sampler::picks(size);
        // SAFETY: the caller's promise.
        unsafe {
            if is_picked || tracked::contains(block) {
                Self::resize_counted(block, size, is_picked)
            } else {
                Plain::resize(block, size)
            }
        }
    }

    unsafe fn usable_size(block: NonNull<u8>) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            Self::counted(block)
                .map_or_else(|| Plain::usable_size(block), |block| block.read().size as usize)
        }
    }
}

impl Profiler {
    #[inline(never)]
    fn allocate_counted(request: Request) -> Option<NonNull<u8>> {
        let Some(mut entered) = Entered::enter().filter(|_| sampler::picks(request.size)) else {
            return Plain::allocate(request);
        };
        let start =
            Plain::allocate(Request { size: request.size.checked_add(TRAILER_SIZE)?, ..request })?;
        // SAFETY: the block is not handed out before this function returns.
        if let Some(block) = unsafe { Block::new(start, Plain::usable_size(start)) } {
            let (origin, stack, thread) =
                (origin_of(request.form), opnew_record::capture(), entered.thread());
            ledger::lock(&mut entered).allocate(Allocation {
                block,
                size: request.size as u64,
                origin,
                stack,
                thread,
            });
        }
        Some(start)
    }

    /// # Safety
    /// As for [`Backend::release`].
    #[inline(never)]
    unsafe fn release_counted(start: NonNull<u8>, form: Form) {
        // A signal handler that has interrupted the ledger cannot strike the block out, and keeps it.
        let Some(mut entered) = Entered::enter() else { return };
        // SAFETY: the caller's promise.
        unsafe {
            match Block::new(start, Plain::usable_size(start)) {
                Some(block) => {
                    let (trailer, thread) = (block.read(), entered.thread());
                    let mut ledger = ledger::lock(&mut entered);
                    tracked::remove(start);
                    ledger.release(start, trailer, thread, None);
                }
                None => tracked::remove(start),
            }
            Plain::release(start, Release::new(form));
        }
    }

    /// Counts as a free of the old block and then an allocation of the new one, as DHAT does.
    ///
    /// # Safety
    /// As for [`Backend::resize`].
    #[inline(never)]
    unsafe fn resize_counted(
        start: NonNull<u8>,
        size: usize,
        is_picked: bool,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise, and the new block is not handed out before this function returns.
        unsafe {
            let Some(mut entered) = Entered::enter() else {
                let copy = Plain::allocate(Request::new(size, Form::Malloc))?;
                copy.copy_from_nonoverlapping(start, size.min(Self::usable_size(start)));
                return Some(copy);
            };
            let total = size.checked_add(if is_picked { TRAILER_SIZE } else { 0 })?;
            let old = Self::counted(start).map(Block::read);
            if let Some(trailer) = old {
                // Once the block has moved, another thread may be given its address.
                ledger::lock(&mut entered).forget(start, trailer);
            }
            let resized = Plain::resize(start, total);
            let stack = if is_picked { opnew_record::capture() } else { StackId::NONE };
            let (thread, mut ledger) = (entered.thread(), ledger::lock(&mut entered));
            let Some(resized) = resized else {
                old.and_then(|_| tracked::insert(start));
                return None;
            };
            if let Some(trailer) = old {
                ledger.release(start, trailer, thread, Some(size as u64));
            }
            if let Some(block) =
                Block::new(resized, Plain::usable_size(resized)).filter(|_| is_picked)
            {
                ledger.allocate(Allocation {
                    block,
                    size: size as u64,
                    origin: Origin::Realloc,
                    stack,
                    thread,
                });
            }
            Some(resized)
        }
    }

    /// # Safety
    /// `start` is a live block.
    unsafe fn counted(start: NonNull<u8>) -> Option<Block> {
        // SAFETY: the caller's promise.
        tracked::contains(start).then(|| unsafe { Block::new(start, Plain::usable_size(start)) })?
    }
}

/// Notes the time and the resident memory, and at exit the types of the blocks that are left.
pub fn take_stock(is_exiting: bool) {
    if let Some(mut entered) = Entered::enter() {
        ledger::lock(&mut entered).take_stock(is_exiting);
    }
}

pub fn exception(stage: Stage, exception: &Exception, stack: StackId) {
    if let Some(mut entered) = Entered::enter()
        && ledger::lock(&mut entered).throws.note(stage, exception, stack).is_none()
    {
        opnew_record::current().mark_incomplete();
    }
}
