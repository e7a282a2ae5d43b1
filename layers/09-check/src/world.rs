//! Stops every other thread, without `ptrace`.
//!
//! The signal is the one that glibc keeps for `setuid`. A program cannot block it, so it reaches
//! even a thread that has asked for no signals at all.

use alloc::vec::Vec;
use core::ffi::{c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};
use core::time::Duration;

use libc::{siginfo_t, ucontext_t};
use opnew_sys::clock;
use opnew_sys::elf::Module;
use opnew_sys::syscall::syscall;
use opnew_unwind::{Frame, Walker};
use rustix::io::Errno;
use rustix::thread::{Timespec, futex, nanosleep};

use crate::scratch::TryPush;
use crate::sleep::{self, Sleep};
use crate::stack::OwnStack;
use crate::{proc, signals, thread};

pub const STOP_SIGNAL: c_int = 33;
const PATIENCE: Duration = Duration::from_secs(2);
const SA_RESTORER: usize = 0x0400_0000;
/// The bytes under the stack pointer that a leaf function may use.
const RED_ZONE: usize = 128;

/// How long a thread that cannot be put back to sleep is held while the process ends. It could
/// run among destroyed statics, but the last exit handlers may also be waiting for it.
const HOLD: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

static IS_FINAL: AtomicBool = AtomicBool::new(false);
static PARKED: AtomicPtr<Parked> = AtomicPtr::new(null_mut());
static GLIBC_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// Where a thread stands.
#[derive(Clone, Copy)]
pub struct Standing {
    pub thread_pointer: usize,
    /// The lowest address of its stack that is in use.
    pub stack_floor: usize,
    /// Whether it may be running on a local array, as a coroutine or a signal handler can. Then
    /// there are live frames under the floor.
    pub may_be_nested: bool,
    /// Where that stack ends, if the program is running a handler on the checker's signal stack.
    pub signal_stack_top: Option<usize>,
    pub registers: Option<&'static ucontext_t>,
}

impl Standing {
    /// The calling thread, as a signal found it.
    pub fn interrupted(context: &'static ucontext_t) -> Self {
        let stack_floor =
            (context.uc_mcontext.gregs[libc::REG_RSP as usize] as usize).saturating_sub(RED_ZONE);
        Self { registers: Some(context), ..Self::above(stack_floor, signals::frame_of(context)) }
    }

    /// The calling thread, whose registers have all been saved above `stack_floor`. `frame` is
    /// one of its live frames.
    pub fn above(stack_floor: usize, frame: Frame) -> Self {
        let signal_stack_top = thread::signal_stack()
            .map(OwnStack::range)
            .filter(|stack| stack.contains(&stack_floor))
            .map(|stack| stack.end);
        Self {
            thread_pointer: opnew_sys::thread::pointer(),
            stack_floor,
            may_be_nested: !climbs_to_thread_start(frame),
            signal_stack_top,
            registers: None,
        }
    }
}

/// Whether the callers of `frame` lie ever higher, up to the two frames in which the C library
/// starts a thread or `main`. Only `_start` may come after those.
fn climbs_to_thread_start(frame: Frame) -> bool {
    let library = Module::containing(libc::gnu_get_libc_version as *const () as usize)
        .map_or(0..0, |module| module.range());
    // SAFETY: the frame is live, as `Standing::above` was told.
    let mut walker = unsafe { Walker::new(frame) };
    let (mut callee, mut in_library) = (frame, [false; 3]);
    while walker.step().is_some() {
        let caller = walker.frame();
        if caller.sp <= callee.sp {
            return false;
        }
        (callee, in_library) =
            (caller, [in_library[1], in_library[2], library.contains(&caller.pc)]);
    }
    matches!(in_library, [_, true, true] | [true, true, _])
}

/// Lives on the stack of a stopped thread.
struct Parked {
    id: u32,
    standing: Standing,
    earlier: *mut Parked,
    released: AtomicU32,
}

/// The other threads go on when this is dropped.
pub struct World {
    /// Whether every thread has stopped.
    pub is_whole: bool,
}

impl World {
    /// One thread at a time may call this.
    pub fn stop(is_final: bool) -> Self {
        PARKED.store(null_mut(), Relaxed);
        IS_FINAL.store(is_final, Relaxed);
        let mut world = Self { is_whole: true };
        let mut asked = Vec::new();
        let mut deadline = clock::now() + PATIENCE;
        let mut fewest = usize::MAX;
        loop {
            let running = world.ask_running(&mut asked);
            if let Some(running) = running.filter(|&running| running < fewest) {
                (fewest, deadline) = (running, clock::now() + PATIENCE);
            }
            if running.is_none_or(|running| running == 0) || clock::now() > deadline {
                world.is_whole &= running == Some(0);
                break;
            }
            let _ = nanosleep(&Timespec { tv_sec: 0, tv_nsec: 100_000 });
        }
        world
    }

    pub fn others(&self) -> impl Iterator<Item = Standing> {
        parked().map(|parked| parked.standing)
    }

    /// Signals the threads that are not in `asked`, and counts those that are still to stop.
    /// `asked` has, for each thread, whether its signal went out.
    fn ask_running(&mut self, asked: &mut Vec<(u32, bool)>) -> Option<usize> {
        // Threads that are parked before the list is read cannot have started one that it lacks.
        let mut stopped = Vec::new();
        parked().try_for_each(|parked| stopped.try_push(parked.id))?;
        stopped.try_push(opnew_sys::thread::id())?;
        stopped.sort_unstable();
        let ids = proc::thread_ids().or_else(|| {
            let mut ids = Vec::new();
            thread::ids().try_for_each(|id| ids.try_push(id)).map(|()| ids)
        })?;
        let mut running = 0;
        for id in ids.into_iter().filter(|id| stopped.binary_search(id).is_err()) {
            let will_stop = match asked.binary_search_by_key(&id, |&(id, _)| id) {
                Ok(place) => asked[place].1 && signals::exists(id) && !proc::runs_no_code(id),
                Err(place) => {
                    let sent = ask_to_stop(id);
                    // A thread runs on if the queue of signals is full.
                    self.is_whole &= matches!(sent, Ok(_) | Err(Errno::SRCH));
                    asked.try_reserve(1).ok()?;
                    asked.insert(place, (id, sent.is_ok()));
                    sent.is_ok()
                }
            };
            running += usize::from(will_stop);
        }
        Some(running)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let mut next = PARKED.swap(CLOSED, Acquire);
        // SAFETY: a parked thread's entry lives until it is released.
        while let Some(parked) = unsafe { next.as_ref() } {
            next = parked.earlier;
            let word = &raw const parked.released;
            parked.released.store(1, Release);
            // SAFETY: the entry may be gone by now, but a stray wake-up is harmless.
            let _ = unsafe { syscall(libc::SYS_futex, [word as usize, WAKE_PRIVATE, 1]) };
        }
    }
}

/// In `PARKED` once the threads have been let go, to turn back one that comes late.
const CLOSED: *mut Parked = core::ptr::dangling_mut();
const WAKE_PRIVATE: usize = (libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG) as usize;

fn parked() -> impl Iterator<Item = &'static Parked> {
    // SAFETY: only called while the world is stopped, when every entry is alive.
    unsafe {
        core::iter::successors(PARKED.load(Acquire).as_ref(), |parked| parked.earlier.as_ref())
    }
}

/// A `siginfo_t`. The kernel carries its first 48 bytes, and only reads those before `sleep`.
#[repr(C)]
struct Request {
    signal: c_int,
    error: c_int,
    code: c_int,
    sender: [u32; 3],
    sleep: Sleep,
    rest: [u64; 11],
}

/// Queues the signal, which tells it from glibc's, sent by `tgkill`.
fn ask_to_stop(id: u32) -> Result<usize, Errno> {
    const { assert!(size_of::<Request>() == size_of::<siginfo_t>()) };
    install_handler();
    let (signal, code, sleep) = (STOP_SIGNAL, libc::SI_QUEUE, Sleep::of(id));
    let request = Request { signal, error: 0, code, sender: [0; _], sleep, rest: [0; _] };
    let arguments =
        [signals::process_id() as usize, id as usize, signal as usize, &raw const request as usize];
    // SAFETY: a request has the layout of a `siginfo_t`.
    unsafe { syscall(libc::SYS_rt_tgsigqueueinfo, arguments) }
}

/// glibc's `sigaction` refuses this signal.
fn install_handler() {
    #[unsafe(naked)]
    extern "C" fn restore() {
        core::arch::naked_asm!("mov rax, {}", "syscall", const libc::SYS_rt_sigreturn)
    }
    let flags = (libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK) as usize | SA_RESTORER;
    // The kernel's layout: handler, flags, restorer, mask.
    let new = [park as *const () as usize, flags, restore as *const () as usize, usize::MAX];
    let mut old = [0usize; 4];
    let arguments = [STOP_SIGNAL as usize, new.as_ptr() as usize, old.as_mut_ptr() as usize, 8];
    // SAFETY: both arrays have the kernel's layout.
    if unsafe { syscall(libc::SYS_rt_sigaction, arguments) }.is_ok() && old[0] != new[0] {
        GLIBC_HANDLER.store(old[0], Relaxed);
    }
}

extern "C" fn park(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both, and they last until the handler returns.
    let (request, registers) = unsafe { (&*info.cast::<Request>(), &*context.cast()) };
    if request.code != libc::SI_QUEUE {
        // SAFETY: what was installed for this signal before.
        return unsafe {
            signals::call_handler(GLIBC_HANDLER.load(Relaxed), signal, info, context)
        };
    }
    let standing = signals::with_room(|| Standing::interrupted(registers));
    let mut entry = Parked {
        id: opnew_sys::thread::id(),
        standing,
        earlier: null_mut(),
        released: AtomicU32::new(0),
    };
    let joined = PARKED.try_update(Release, Relaxed, |earlier| {
        entry.earlier = earlier;
        (earlier != CLOSED).then_some(&raw mut entry)
    });
    while joined.is_ok() && entry.released.load(Acquire) == 0 {
        let _ = futex::wait(&entry.released, futex::Flags::PRIVATE, 0, None);
    }
    // SAFETY: the scan no longer reads the context.
    let registers = unsafe { &mut *context.cast() };
    let is_woken = sleep::was_interrupted(registers) && !request.sleep.resume(registers);
    if is_woken && IS_FINAL.load(Relaxed) {
        let _ = nanosleep(&HOLD);
    }
}
