//! The backend that tells the command of each event, and waits until it has been printed.

use crate::settings::{LISTENER, MIN_SIZE};
use crate::thread::Entered;
use crate::tool::origin_of;
use crate::tracked;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use opnew_abi::{Backend, Form, Plain, Release, Request};
use opnew_format::StackId;
use opnew_format::profile::Origin;
use opnew_format::trace::{Action, Answer, Event, MAX_TYPE_NAME, Mailbox, Stage, cookie_sizes};
use opnew_record::{Column, PerProcess};
use opnew_sys::lock::Lock;
use opnew_throw::Exception;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use rustix::thread::futex::{self, Flags, Timespec};

/// About as long as the command takes to answer, so that a burst of events needs no sleep.
const SPINS: u32 = 1000;
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

// SAFETY: zero bytes are a free lock.
static TURN: PerProcess<Lock<()>> = unsafe { PerProcess::new() };
/// The stacks that the command's filters have turned down.
static MUTED: Column<AtomicBool> = Column::new();
static IS_ABANDONED: AtomicBool = AtomicBool::new(false);

pub struct Tracer;

impl Backend for Tracer {
    #[inline(never)]
    fn allocate(request: Request) -> Option<NonNull<u8>> {
        // What an earlier block left behind must not pass for a cookie.
        let block = Plain::allocate(Request {
            zeroed: request.zeroed || request.form == Form::NewArray,
            ..request
        });
        allocated(block, request, origin_of(request.form));
        block
    }

    #[inline(never)]
    unsafe fn release(block: NonNull<u8>, release: Release) {
        // SAFETY: the caller's promise.
        unsafe {
            released(block, release, origin_of(release.form));
            Plain::release(block, release);
        }
    }

    #[inline(never)]
    unsafe fn resize(block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        let request = Request::new(size, Form::Malloc);
        // SAFETY: the caller's promise, and both blocks hold what is copied.
        let moved = unsafe {
            if tracked::contains(block) {
                // Moving lets the old block's line be printed while its address is still its own.
                Plain::allocate(request).inspect(|moved| {
                    moved.copy_from_nonoverlapping(block, size.min(Plain::usable_size(block)));
                    Self::release(block, Release::new(request.form));
                })
            } else {
                Plain::resize(block, size)
            }
        };
        allocated(moved, request, Origin::Realloc);
        moved
    }

    unsafe fn usable_size(block: NonNull<u8>) -> usize {
        // SAFETY: the caller's promise.
        unsafe { Plain::usable_size(block) }
    }
}

#[inline(always)]
fn allocated(block: Option<NonNull<u8>>, request: Request, origin: Origin) {
    if (request.size as u64) < MIN_SIZE.get() {
        return;
    }
    let stack = opnew_record::capture();
    if MUTED.get(stack.get()).is_some_and(|muted| muted.load(Relaxed)) {
        return;
    }
    let address = block.map_or(0, |block| block.addr().get() as u64);
    let action = Action::Allocate {
        origin,
        address,
        size: request.size as u64,
        align: request.align as u64,
        nothrow: request.nothrow,
    };
    send(stack, action, |answer| match answer {
        Answer::Shown => drop(block.and_then(tracked::insert)),
        Answer::Muted => {
            MUTED.reserve(stack.get()).into_iter().for_each(|muted| muted.store(true, Relaxed))
        }
    });
}

/// # Safety
/// `block` is live.
#[inline(always)]
unsafe fn released(block: NonNull<u8>, release: Release, origin: Origin) {
    if tracked::contains(block) {
        // SAFETY: the caller's promise, and only words within the block are read.
        let cookies = cookie_sizes(release.align as u64).map(|size| unsafe {
            let fits = size as usize <= Plain::usable_size(block) && size.is_power_of_two();
            if fits { block.add(size as usize).cast::<u64>().sub(1).read() } else { 0 }
        });
        let size = (release.size != Release::UNSIZED).then_some(release.size as u64);
        let action = Action::Release {
            origin,
            address: block.addr().get() as u64,
            size,
            align: release.align as u64,
            cookies,
        };
        send(opnew_record::capture(), action, |_| tracked::remove(block));
    }
}

pub fn exception(stage: Stage, exception: &Exception, stack: StackId) {
    let name = exception.type_name().to_bytes();
    let mangled_type = &name[..name.len().min(MAX_TYPE_NAME)];
    send(stack, Action::Exception { stage, object: exception.object() as u64, mangled_type }, drop);
}

/// `answered` runs before any other thread's event is sent.
#[inline(never)]
fn send(stack: StackId, action: Action, answered: impl FnOnce(Answer)) {
    let recorder = opnew_record::current();
    let Some(entered) =
        Entered::enter().filter(|_| recorder.is_recording() && !IS_ABANDONED.load(Relaxed))
    else {
        return;
    };
    recorder.publish(stack);
    let _turn = TURN.get().lock();
    let mailbox = recorder.root::<Mailbox>();
    mailbox.post(&Event::new(entered.thread().0, stack, action));
    match await_answer(mailbox) {
        Some(answer) => answered(answer),
        None => IS_ABANDONED.store(true, Relaxed),
    }
}

/// `None` if the command has gone, as it does before a daemon.
fn await_answer(mailbox: &Mailbox) -> Option<Answer> {
    (0..SPINS).take_while(|_| mailbox.is_posted()).for_each(|_| core::hint::spin_loop());
    while mailbox.is_posted() {
        let is_overdue =
            futex::wait(&mailbox.state, Flags::empty(), Mailbox::POSTED, Some(&PATIENCE))
                == Err(Errno::TIMEDOUT);
        if is_overdue
            && test_kill_process(Pid::from_raw(LISTENER.get() as i32)?) == Err(Errno::SRCH)
        {
            return None;
        }
    }
    Some(if mailbox.state.load(Relaxed) == Answer::Muted as u32 {
        Answer::Muted
    } else {
        Answer::Shown
    })
}
