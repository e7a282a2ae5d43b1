//! The start of a process, and each way in which it can end without a signal.

use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use opnew_format::check::Gap;
use opnew_sys::clock;
use opnew_unwind::{Frame, Walker};

use crate::inspection::{Inspection, is_idle};
use crate::memory::WORD;
use crate::thread::Thread;
use crate::world::Standing;
use crate::{Next, PRELOAD, exec, settings, signals, totals};

static OWNER: AtomicU32 = AtomicU32::new(0);
static EXIT: Next = Next::new(c"exit");

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        module: *mut c_void,
    ) -> c_int;
    fn __cxa_at_quick_exit(handler: extern "C" fn(*mut c_void), module: *mut c_void) -> c_int;
}

/// Call this when the library is loaded. Allocation works before it.
pub fn start() {
    fn claim() {
        OWNER.store(signals::process_id(), Relaxed);
    }
    extern "C" fn begin_child() {
        claim();
        // Later the child may have changed its root, or its user.
        opnew_record::current();
    }
    claim();
    opnew_sys::fork::in_every_child(begin_child);
    Thread::current();
    EXIT.address();
    opnew_throw::configure(opnew_throw::Settings {
        fast: true,
        count: false,
        owns_free: opnew_abi::owns_free,
    });
    note_replacements();
    PRELOAD.yield_to_valgrind();
    if !settings().children {
        PRELOAD.withdraw();
    }
    // SAFETY: the handlers are in a library that is never unloaded. One that belongs to no module,
    // and is registered before the loader's own, runs after every destructor.
    unsafe {
        __cxa_atexit(at_exit, core::ptr::null_mut(), core::ptr::null_mut());
        __cxa_at_quick_exit(at_exit, core::ptr::null_mut());
    }
}

/// False in the child of `vfork`, which runs in its parent's memory and must leave it alone.
pub(crate) fn owns_memory() -> bool {
    [0, signals::process_id()].contains(&OWNER.load(Relaxed))
}

fn note_replacements() {
    opnew_abi::greet_linked_copy();
    let replaced = opnew_abi::replacements();
    if replaced.operators_new || replaced.operators_delete {
        totals().note(Gap::OwnOperators);
    }
    if replaced.malloc {
        totals().note(Gap::OwnMalloc);
    }
}

extern "C" fn at_exit(_: *mut c_void) {
    let here = Frame::here();
    // SAFETY: this function's own frame.
    before_exit(floor_above_exit(unsafe { Walker::new(here) }).unwrap_or(here.sp));
}

/// The frames under `exit` lie over what `main` left on the stack, and the gaps in them would keep
/// lost blocks alive. Only the registers that `exit`'s callee saves first are the program's.
fn floor_above_exit(mut walker: Walker) -> Option<usize> {
    /// `exit` is one call and nothing else.
    const EXIT_LENGTH: usize = 64;
    const RETURN_ADDRESS_AND_SAVED_REGISTERS: usize = 7 * WORD;
    while walker.frame().pc.wrapping_sub(EXIT.address()) >= EXIT_LENGTH {
        walker.step()?;
    }
    Some(walker.frame().sp - RETURN_ADDRESS_AND_SAVED_REGISTERS)
}

/// The process is about to exit. The program's registers are saved above `stack_floor`.
#[inline(never)]
pub fn before_exit(stack_floor: usize) {
    if owns_memory() {
        let leaks_from = Some(Standing::above(stack_floor, Frame::here()));
        Inspection { leaks_from, signal: 0, stack: opnew_record::capture(), is_final: true }.run();
        opnew_record::current().mark_exited();
    }
}

/// The process is about to become the program `name`, or to fail to. `is_searched` says whether a
/// bare name is looked for in `PATH`.
pub fn before_exec(name: &CStr, is_searched: bool) {
    // A shell tries each folder of `PATH`, and a sweep of the whole heap is too dear for each.
    if !exec::can_start(name, is_searched) {
        return;
    }
    // Most forked children only go on to `exec`, and have no block of their own.
    if owns_memory() && !is_idle() {
        Inspection { leaks_from: None, signal: 0, stack: opnew_record::capture(), is_final: true }
            .run();
    }
    exec::note(name, signals::process_id(), clock::now());
}

/// Gives a new thread its signal stack, on which the overflow of its own can be reported.
pub fn begin_thread() {
    Thread::current();
}
