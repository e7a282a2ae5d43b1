//! The calls that start a thread, or a program in a new process.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use opnew_check::{Next, exec, process};
use opnew_sys::clock;

nexts!(
    PTHREAD_CREATE = c"pthread_create",
    POSIX_SPAWN = c"posix_spawn" @ c"GLIBC_2.15",
    POSIX_SPAWNP = c"posix_spawnp" @ c"GLIBC_2.15"
);

#[repr(C)]
struct Task {
    routine: usize,
    argument: usize,
}

/// Holds a task until its thread has started. It is free while the routine is zero.
struct Handover {
    routine: AtomicUsize,
    argument: AtomicUsize,
}

/// With this many threads waiting to start, the next starts without the checker's help.
static HANDOVERS: [Handover; 256] =
    [const { Handover { routine: AtomicUsize::new(0), argument: AtomicUsize::new(0) } }; _];

impl Handover {
    fn of(Task { routine, argument }: Task) -> Option<&'static Self> {
        let claim =
            |place: &&Self| place.routine.compare_exchange(0, routine, Acquire, Relaxed).is_ok();
        HANDOVERS.iter().find(claim).inspect(|place| place.argument.store(argument, Relaxed))
    }

    /// Leaves no pointer behind that could hide a leak.
    fn take(&self) -> Task {
        let argument = self.argument.swap(0, Relaxed);
        Task { routine: self.routine.swap(0, Release), argument }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: usize,
    attributes: usize,
    routine: usize,
    argument: usize,
) -> c_int {
    let handover = Handover::of(Task { routine, argument });
    let [routine, argument] = handover.map_or([routine, argument], |handover| {
        [enter as *const () as usize, core::ptr::from_ref(handover) as usize]
    });
    // SAFETY: the caller's promise, and `enter` goes on to its routine.
    let error = unsafe { PTHREAD_CREATE.call([thread, attributes, routine, argument]) } as c_int;
    if error != 0 {
        handover.map(Handover::take);
    }
    error
}

/// Jumps to the thread's routine, and so stays out of its stacks.
#[unsafe(naked)]
extern "C" fn enter() {
    extern "C" fn begin(handover: &Handover) -> Task {
        process::begin_thread();
        handover.take()
    }
    core::arch::naked_asm!(
        ".cfi_startproc",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call {begin}",
        "pop rdi",
        ".cfi_adjust_cfa_offset -8",
        "mov rdi, rdx",
        "jmp rax",
        ".cfi_endproc",
        begin = sym begin,
    )
}

unsafe fn spawn(
    next: &Next,
    pid: *mut u32,
    name: *const c_char,
    [actions, attributes, arguments, variables]: [usize; 4],
) -> c_int {
    let (time, mut spare) = (clock::now(), 0);
    let pid = if pid.is_null() { &raw mut spare } else { pid };
    // SAFETY: the caller's promise. On success the name was a C string, and the pid is written.
    unsafe {
        let error =
            next.call([pid as usize, name as usize, actions, attributes, arguments, variables])
                as c_int;
        if error == 0 {
            exec::note(CStr::from_ptr(name), *pid, time);
        }
        error
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawn(
    pid: *mut u32,
    name: *const c_char,
    actions: usize,
    attributes: usize,
    arguments: usize,
    variables: usize,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { spawn(&POSIX_SPAWN, pid, name, [actions, attributes, arguments, variables]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawnp(
    pid: *mut u32,
    name: *const c_char,
    actions: usize,
    attributes: usize,
    arguments: usize,
    variables: usize,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { spawn(&POSIX_SPAWNP, pid, name, [actions, attributes, arguments, variables]) }
}
