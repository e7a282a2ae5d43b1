//! Calls C++ code from Rust. An exception must never reach a Rust frame, so it is stopped in a
//! frame of assembly and handed over still in flight.

use core::arch::naked_asm;
use core::ffi::c_int;
use core::mem::transmute;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::{bound_address, stderr};

/// An exception that has not been caught: the runtime still counts it as uncaught.
#[must_use]
pub struct InFlight(pub usize);

#[repr(C)]
struct Outcome {
    value: usize,
    threw: usize,
}

/// The unwind table of the guarded frame reads its personality routine from here. All threads
/// store the same.
static PERSONALITY: AtomicUsize = AtomicUsize::new(0);

// Runtimes that were loaded late may be several: that of the thread's innermost guarded call.
opnew_sys::thread_word!(mod late_personality = "opnew_late_personality");

/// `try { return function(first, second); } catch (...)`, up to the start of the handler.
///
/// # Safety
/// `function` takes these arguments, or fewer. `personality` is the `__gxx_personality_v0` of the
/// runtime that it throws with; `None` if it has none, and so cannot throw.
pub unsafe fn call_guarded(
    personality: Option<usize>,
    function: usize,
    [first, second]: [usize; 2],
) -> Result<usize, InFlight> {
    if PERSONALITY.load(Relaxed) == 0 {
        let late = ask_late_personality as Personality as usize;
        PERSONALITY.store(bound_personality().unwrap_or(late), Relaxed);
    }
    let outer = late_personality::get();
    late_personality::set(personality.unwrap_or(0));
    // SAFETY: the caller's promise.
    let Outcome { value, threw } = unsafe { call_and_stop_exceptions(first, second, function) };
    late_personality::set(outer);
    if threw == 0 { Ok(value) } else { Err(InFlight(value)) }
}

type Personality = extern "C" fn(c_int, c_int, u64, usize, usize) -> c_int;

extern "C" fn ask_late_personality(
    version: c_int,
    actions: c_int,
    class: u64,
    exception: usize,
    context: usize,
) -> c_int {
    const CONTINUE_UNWIND: c_int = 8;
    // SAFETY: `call_guarded` stored a personality routine, or zero.
    let routine = unsafe { transmute::<usize, Option<Personality>>(late_personality::get()) };
    routine.map_or(CONTINUE_UNWIND, |routine| routine(version, actions, class, exception, context))
}

/// That of the C++ runtime that was there when this library was linked or loaded.
pub fn bound_personality() -> Option<usize> {
    bound_address!("__gxx_personality_v0")
}

#[unsafe(naked)]
unsafe extern "C" fn call_and_stop_exceptions(_: usize, _: usize, function: usize) -> Outcome {
    naked_asm!(
        ".Lguarded_start:",
        ".cfi_startproc",
        ".cfi_personality 0x9b, {personality}",
        ".cfi_lsda 0x1b, .Lguarded_lsda",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call rdx",
        "xor edx, edx",
        // The landing pad: `rax` holds the exception, and `rdx` the selector, which is 1.
        ".Lguarded_pad:",
        "pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        ".pushsection .gcc_except_table.opnew_guarded, \"a\", @progbits",
        ".balign 4",
        ".Lguarded_lsda:",
        // No base for landing pads; four-byte catch types that end 13 bytes on; four bytes of calls.
        ".byte 0xff, 0x9b, 13, 0x01, 4",
        ".byte 0, .Lguarded_pad - .Lguarded_start, .Lguarded_pad - .Lguarded_start, 1",
        // One action, padding, and a null catch type: `catch (...)`.
        ".byte 1, 0, 0",
        ".long 0",
        ".popsection",
        personality = sym PERSONALITY,
    )
}

/// Ends the program as the language does when `exception` may not go on.
pub extern "C" fn terminate(exception: usize) -> ! {
    let steps = [bound_address!("__cxa_begin_catch"), bound_address!("_ZSt9terminatev")];
    for step in steps.into_iter().flatten() {
        // SAFETY: the first takes the exception, so that the second can say what it was.
        unsafe { transmute::<usize, extern "C" fn(usize)>(step)(exception) };
    }
    stderr::die(format_args!("an exception left an array's cleanup, and std::terminate is missing"))
}
