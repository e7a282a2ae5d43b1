//! The ABI's array helpers, `__cxa_vec_*`: their arguments, and the way in and out.

mod elements;

use crate::entry::{Rethrow, entry as unwinder_entry};
use crate::guarded::{self, InFlight};
use crate::observer::Unobserved;
use crate::system::Function;
use core::arch::naked_asm;
use core::ffi::CStr;
use elements::{Allocator, Array, Element};
use opnew_sys::bound_address;

pub trait Helper {
    const NAME: &CStr;

    /// # Safety
    /// The arguments are what the ABI asks for.
    unsafe fn run(arguments: [usize; 7]) -> Result<usize, InFlight>;
}

/// Declares each helper by its symbol, its arguments and its work.
macro_rules! helpers {
    ($($name:ident = $symbol:literal ($($argument:ident),*) $work:block)*) => {$(
        pub struct $name;

        impl Helper for $name {
            const NAME: &CStr = $symbol;

            unsafe fn run([$($argument,)* ..]: [usize; 7]) -> Result<usize, InFlight> {
                // SAFETY: the caller's promise.
                unsafe { $work }
            }
        }
    )*};
}

helpers! {
    New = c"__cxa_vec_new" (count, size, padding, constructor, destructor) {
        Array::create(count, Element { size, destructor }, padding, constructor, global_operators())
    }
    NewWith = c"__cxa_vec_new2" (count, size, padding, constructor, destructor, allocate, release) {
        let allocator = Allocator { allocate, release };
        Array::create(count, Element { size, destructor }, padding, constructor, allocator)
    }
    NewSized = c"__cxa_vec_new3" (count, size, padding, constructor, destructor, allocate, release) {
        NewWith::run([count, size, padding, constructor, destructor, allocate, release])
    }
    Construct = c"__cxa_vec_ctor" (start, count, size, constructor, destructor) {
        Array { start, count, element: Element { size, destructor } }.construct(constructor, 0)
    }
    CopyConstruct = c"__cxa_vec_cctor" (start, source, count, size, constructor, destructor) {
        Array { start, count, element: Element { size, destructor } }.construct(constructor, source)
    }
    Destroy = c"__cxa_vec_dtor" (start, count, size, destructor) {
        Array { start, count, element: Element { size, destructor } }.destroy().map(|()| start)
    }
    CleanUp = c"__cxa_vec_cleanup" (start, count, size, destructor) {
        Array { start, count, element: Element { size, destructor } }.clean_up();
        Ok(start)
    }
    Delete = c"__cxa_vec_delete" (start, size, padding, destructor) {
        Array::delete(start, Element { size, destructor }, padding, global_operators().release)
    }
    DeleteWith = c"__cxa_vec_delete2" (start, size, padding, destructor, release) {
        Array::delete(start, Element { size, destructor }, padding, release)
    }
    DeleteSized = c"__cxa_vec_delete3" (start, size, padding, destructor, release) {
        DeleteWith::run([start, size, padding, destructor, release, 0, 0])
    }
}

/// `operator new[]` and `operator delete[]`, the program's own if it has replaced them.
fn global_operators() -> Allocator {
    let (allocate, release) = (bound_address!(defined "_Znam"), bound_address!(defined "_ZdaPv"));
    Allocator { allocate: allocate.unwrap_or(0), release: release.unwrap_or(0) }
}

/// The stack as [`entry`] leaves it.
#[repr(C)]
struct Call {
    in_registers: [usize; 6],
    alignment: usize,
    return_address: usize,
    seventh: usize,
}

#[repr(C)]
struct Reply {
    value: usize,
    next: Next,
}

#[repr(usize)]
enum Next {
    Return,
    Rethrow,
    /// Pass the call on to the function in `value`.
    Forward,
}

unsafe extern "C" fn serve<H: Helper>(call: &Call) -> Reply {
    // With a C++ runtime that was loaded late we could not stop its exceptions. It has helpers too.
    if guarded::bound_personality().is_none()
        && let Some(value) = Function::named(H::NAME).find(call.return_address)
    {
        return Reply { value, next: Next::Forward };
    }
    let [a, b, c, d, e, f] = call.in_registers;
    // SAFETY: the program passed them.
    match unsafe { H::run([a, b, c, d, e, f, call.seventh]) } {
        Ok(value) => Reply { value, next: Next::Return },
        Err(InFlight(value)) => Reply { value, next: Next::Rethrow },
    }
}

/// Serves `H`, and sends any exception on once the Rust frames are gone.
///
/// # Safety
/// It is called with the arguments of `H`.
#[unsafe(naked)]
pub unsafe extern "C" fn entry<H: Helper>() {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rdi, rsp",
        "call {serve}",
        "mov r10, rdx",
        "cmp r10, {rethrow}",
        "jne 2f",
        "mov [rsp], rax",
        "mov rdi, rax",
        "call {send_on}",
        // Nothing catches it.
        "mov rdi, [rsp]",
        "call {terminate}",
        "2:",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, r11",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "cmp r10, {forward}",
        "je 3f",
        "ret",
        "3: jmp rax",
        ".cfi_endproc",
        serve = sym serve::<H>,
        send_on = sym unwinder_entry::<Rethrow<Unobserved>>,
        terminate = sym guarded::terminate,
        rethrow = const Next::Rethrow as usize,
        forward = const Next::Forward as usize,
    )
}
