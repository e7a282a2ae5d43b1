//! Builds a `std::bad_alloc` with no link-time dependency on a C++ runtime.

use super::runtime::CxxRuntime;
use core::ffi::c_char;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use opnew_sys::{elf, stderr};

/// A vtable pointer points this far into the vtable's symbol.
const VTABLE_HEADER: usize = 16;

/// `__cxa_throw`, and its first two arguments. The object needs no destructor.
#[repr(C)]
pub struct Throw {
    object: *mut usize,
    type_info: usize,
    function: usize,
}

pub extern "C" fn prepare(throw: &mut core::mem::MaybeUninit<Throw>) {
    let runtime = CxxRuntime::of_caller();
    let prepared = || {
        let function = runtime.throw()?;
        let class = runtime.bad_alloc_type().zip(runtime.bad_alloc_vtable());
        let (type_info, vtable) = class.or_else(|| own_class(runtime))?;
        let object = allocate_exception(size_of::<usize>()).cast::<usize>();
        // SAFETY: the storage is new, and the object is just a vtable pointer.
        unsafe { object.write(vtable + VTABLE_HEADER) };
        Some(Throw { object, type_info, function })
    };
    throw.write(prepared().unwrap_or_else(|| {
        stderr::die(format_args!(
            "out of memory, and nothing in the program catches std::bad_alloc"
        ))
    }));
}

/// As a `throw` in the program would, since the program may have an allocator of its own for it.
fn allocate_exception(size: usize) -> *mut u8 {
    type Allocate = extern "C" fn(usize) -> *mut u8;
    match elf::startup_symbol(c"__cxa_allocate_exception") {
        // SAFETY: that is its signature.
        Some(bound) => unsafe { core::mem::transmute::<usize, Allocate>(bound)(size) },
        None => opnew_throw::allocate_exception(size),
    }
}

/// A C++ runtime that is linked statically leaves the class out unless the program names it. The
/// program may still catch it as a `std::exception`, so this describes it as the Itanium ABI does.
fn own_class(runtime: CxxRuntime) -> Option<(usize, usize)> {
    static TYPE_INFO: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; _];
    static VTABLE: [AtomicUsize; 5] = [const { AtomicUsize::new(0) }; _];
    extern "C" fn destroy() {}
    extern "C" fn what() -> *const c_char {
        c"std::bad_alloc".as_ptr()
    }
    let fill = |table: &[AtomicUsize], words: &[usize]| {
        table.iter().zip(words).for_each(|(slot, &word)| slot.store(word, Relaxed));
        table.as_ptr() as usize
    };
    let kind = runtime.derived_class_vtable()? + VTABLE_HEADER;
    let type_info =
        fill(&TYPE_INFO, &[kind, c"St9bad_alloc".as_ptr() as usize, runtime.exception_type()?]);
    let (destroy, what) = (destroy as *const () as usize, what as *const () as usize);
    Some((type_info, fill(&VTABLE, &[0, type_info, destroy, destroy, what])))
}
