//! Chooses between the profiler and the tracer.

use crate::profiler::{self, Profiler};
use crate::settings::{Mode, mode};
use crate::tracer::{self, Tracer};
use crate::{sampler, tracked};
use core::ptr::NonNull;
use opnew_abi::{Backend, Form, Release, Request};
use opnew_format::StackId;
use opnew_format::profile::Origin;
use opnew_format::trace::Stage;
use opnew_heap::Gate;
use opnew_throw::{Exception, Observer};
use opnew_unwind::{Frame, Walker};

/// The heap, profiled or traced as the command asked.
pub struct Tool;

/// Opens the record, so that even a process that never allocates has one.
pub extern "C" fn start() {
    opnew_throw::configure(opnew_throw::Settings {
        fast: true,
        count: false,
        owns_free: opnew_abi::owns_free,
    });
    match mode() {
        Mode::Profile => {
            opnew_sys::fork::in_every_child(sampler::start_afresh);
            profiler::take_stock(false);
        }
        Mode::Trace => drop(opnew_record::current()),
    }
}

pub extern "C" fn finish() {
    if mode() == Mode::Profile {
        profiler::take_stock(true);
    }
    opnew_record::current().mark_exited();
}

impl Backend for Tool {
    #[inline(always)]
    fn pop_unseen(size: usize) -> Option<NonNull<u8>> {
        sampler::if_skipped(size, || Gate::Tool.pop(size))
    }

    #[inline(always)]
    unsafe fn push_unseen(block: *mut u8) -> bool {
        // SAFETY: the caller's promise.
        NonNull::new(block)
            .is_some_and(|start| !tracked::contains(start) && unsafe { Gate::Tool.push(block) })
    }

    #[inline(always)]
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        match mode() {
            Mode::Profile => Profiler::allocate(request),
            Mode::Trace => Tracer::allocate(request),
        }
    }

    #[inline(always)]
    unsafe fn release(block: NonNull<u8>, release: Release) {
        // SAFETY: the caller's promise.
        unsafe {
            match mode() {
                Mode::Profile => Profiler::release(block, release),
                Mode::Trace => Tracer::release(block, release),
            }
        }
    }

    #[inline(always)]
    unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe {
            match mode() {
                Mode::Profile => Profiler::resize(block, size),
                Mode::Trace => Tracer::resize(block, size),
            }
        }
    }

    unsafe fn usable_size(block: NonNull<u8>) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            match mode() {
                Mode::Profile => Profiler::usable_size(block),
                Mode::Trace => Tracer::usable_size(block),
            }
        }
    }
}

impl Observer for Tool {
    fn thrown(exception: &Exception, frame: Frame) {
        // SAFETY: the frame is live during this call.
        let mut walker = unsafe { Walker::new(frame) };
        // The throw expression is in the caller of `__cxa_throw`.
        walker.step();
        observe(Stage::Thrown, exception, walker.frame());
    }

    fn rethrown(exception: &Exception, frame: Frame) {
        observe(Stage::Rethrown, exception, frame);
    }

    fn caught(exception: &Exception, frame: Frame) {
        observe(Stage::Caught, exception, frame);
    }

    fn destroyed(exception: &Exception, frame: Frame) {
        observe(Stage::Destroyed, exception, frame);
    }
}

fn observe(stage: Stage, exception: &Exception, frame: Frame) {
    // SAFETY: observers are given frames that are live during the call.
    let stack = || unsafe { opnew_record::capture_from(frame) };
    match (mode(), stage) {
        (Mode::Trace, _) => tracer::exception(stage, exception, stack()),
        (Mode::Profile, Stage::Destroyed) => profiler::exception(stage, exception, StackId::NONE),
        (Mode::Profile, _) => profiler::exception(stage, exception, stack()),
    }
}

#[inline]
pub fn origin_of(form: Form) -> Origin {
    match form {
        Form::Malloc => Origin::Malloc,
        Form::New => Origin::New,
        Form::NewArray => Origin::NewArray,
        Form::Pool => Origin::Pool,
        Form::Region => Origin::Region,
    }
}
