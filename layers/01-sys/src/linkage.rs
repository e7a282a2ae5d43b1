//! What stable Rust cannot say about symbols and libraries.

use core::alloc::{GlobalAlloc, Layout};

/// The address that the linker or loader bound `$symbol` to. The compiler cannot see through it,
/// so it never stands in a definition of the same name from this library.
///
/// - `bound_address!("name")` is a weak reference: it adds no dependency, and may be `None`.
/// - `bound_address!(defined "name")` is for names that this library or libc defines.
/// - `bound_address!(hidden "name")` is a weak reference that no other module can satisfy.
#[macro_export]
macro_rules! bound_address {
    (defined $symbol:expr) => {
        $crate::bound_address!(@load "", $symbol)
    };
    (hidden $symbol:expr) => {
        $crate::bound_address!(@load concat!(".weak ", $symbol, "\n.hidden ", $symbol), $symbol)
    };
    (@load $directive:expr, $symbol:expr) => {{
        let address: usize;
        // SAFETY: reads an entry of the global offset table.
        #[allow(unused_unsafe)]
        unsafe {
            ::core::arch::asm!(
                $directive,
                concat!("mov {}, qword ptr [rip + ", $symbol, "@GOTPCREL]"),
                out(reg) address,
                options(nostack, preserves_flags, nomem, pure),
            );
        }
        (address != 0).then_some(address)
    }};
    ($symbol:expr) => {
        $crate::bound_address!(@load concat!(".weak ", $symbol), $symbol)
    };
}

/// Runs `$start` when the library is loaded and `$finish` when the process exits.
#[macro_export]
macro_rules! on_load_and_exit {
    ($start:path $(, $finish:path)?) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = ".init_array.00099")]
            static START: extern "C" fn() = $start;
            $(
                #[used]
                #[unsafe(link_section = ".fini_array.00099")]
                static FINISH: extern "C" fn() = $finish;
            )?
        };
    };
}

/// Runs `$prepare` while a shared library is being relocated, before any code of the program.
/// Thread-local storage is not set yet, and the executable's functions cannot be called.
#[macro_export]
macro_rules! on_relocation {
    ($prepare:path) => {
        // The loader calls an indirect function's resolver to fill in the constructor's address.
        ::core::arch::global_asm!(
            ".type __opnew_on_relocation, @gnu_indirect_function",
            "__opnew_on_relocation: jmp {}",
            ".pushsection .init_array, \"aw\", @init_array",
            ".p2align 3",
            ".quad __opnew_on_relocation",
            ".popsection",
            sym resolve_on_relocation,
        );

        extern "C" fn resolve_on_relocation() -> extern "C" fn() {
            extern "C" fn nothing() {}
            $prepare();
            nothing
        }
    };
}

/// What a crate needs to become a library without `std`. Has no effect in other builds.
/// A library that uses `alloc` names its allocator, a unit struct.
#[macro_export]
macro_rules! standalone_library {
    () => {
        $crate::standalone_library!($crate::NoAllocator);
    };
    ($allocator:path) => {
        #[cfg(panic = "abort")]
        const _: () = {
            #[panic_handler]
            fn panic(info: &::core::panic::PanicInfo) -> ! {
                $crate::stderr::die(format_args!("internal error: {info}"))
            }

            #[global_allocator]
            static ALLOCATOR: $allocator = $allocator;

            // The precompiled `core` names this routine. No Rust frame here ever unwinds.
            #[unsafe(no_mangle)]
            extern "C" fn rust_eh_personality() -> ::core::ffi::c_int {
                const CONTINUE_UNWIND: ::core::ffi::c_int = 8;
                CONTINUE_UNWIND
            }
        };
    };
}

/// Some crates link `alloc` even when they are given an allocator of their own.
pub struct NoAllocator;

// SAFETY: an allocator may fail every request.
unsafe impl GlobalAlloc for NoAllocator {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        core::ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
