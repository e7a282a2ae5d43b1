//! The modules that came with the process. They are never unloaded, so a copy of their list can be
//! read without the loader's lock, which a forked child may find held for ever.

use super::{Module, file_name, find_with_thread_block};
use crate::environment::auxiliary;
use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

/// Any more are taken for modules that can be unloaded.
const MOST: usize = 512;

#[repr(C)]
struct List {
    is_claimed: AtomicBool,
    length: AtomicUsize,
    modules: UnsafeCell<[MaybeUninit<Module>; MOST]>,
}

// SAFETY: only the thread that claims the list writes it, before it sets the length.
unsafe impl Sync for List {}

static LIST: List = List {
    is_claimed: AtomicBool::new(false),
    length: AtomicUsize::new(0),
    modules: UnsafeCell::new([MaybeUninit::uninit(); _]),
};

/// In the order that the loader searches them, the executable first. Only the first call takes the
/// loader's lock, and each library makes that as it starts.
#[inline]
pub fn startup_modules() -> &'static [Module] {
    if !LIST.is_claimed.load(Relaxed) {
        copy_list();
    }
    // SAFETY: that many were written, and never change.
    unsafe { core::slice::from_raw_parts(LIST.modules.get().cast(), LIST.length.load(Acquire)) }
}

/// `dlopen` only appends to the loader's list. So all up to the loader itself came with the
/// process, and after it those that an earlier one needs, in the order of those that need them.
#[cold]
fn copy_list() {
    if LIST.is_claimed.swap(true, Relaxed) {
        return;
    }
    // SAFETY: this thread has claimed the list, and no other reads past its length.
    let places = unsafe { &mut *LIST.modules.get() };
    let (mut length, mut dependent, mut is_past_loader) = (0, 0, false);
    find_with_thread_block(|module, _| {
        // SAFETY: that many were written.
        let earlier = unsafe { places[..length].assume_init_ref() };
        let belongs = match earlier {
            // A namespace from `dlmopen` starts with a library.
            [] => module.name.is_empty(),
            _ if is_past_loader => {
                let name = module.file_name();
                let needs = |other: &Module| other.needed().any(|path| file_name(path) == name);
                dependent += earlier[dependent..].iter().take_while(|other| !needs(other)).count();
                dependent < length && earlier.iter().all(|other| other.file_name() != name)
            }
            _ => true,
        };
        if !belongs || length == MOST {
            return Some(());
        }
        places[length].write(if module.segments.is_empty() { executable(module) } else { module });
        length += 1;
        is_past_loader |= module.is_loader();
        None
    });
    // A static executable has no loader.
    let is_sure = is_past_loader || length == MOST;
    LIST.length.store(if is_sure { length } else { length.min(1) }, Release);
}

/// In a static executable glibc calls `malloc` before it has noted where the segments are.
fn executable(listed: Module) -> Module {
    // SAFETY: the kernel always passes the place and number of the executable's segments.
    let segments = unsafe {
        let [table, count] = [libc::AT_PHDR, libc::AT_PHNUM].map(auxiliary);
        core::slice::from_raw_parts(table as *const _, count)
    };
    Module { segments, ..listed }
}

/// Those that the loader searches after the one that holds this code. None if that came later.
pub fn startup_modules_after_own() -> impl Iterator<Item = &'static Module> {
    startup_modules().iter().skip_while(|module| !module.is_own()).skip(1)
}

/// The definition that the process has bound `name` to, if it came with one.
pub fn startup_symbol(name: &CStr) -> Option<usize> {
    startup_modules().iter().find_map(|module| module.symbol(name))
}

/// When an executable that is not position-independent takes a function's address, the name is
/// `bound` to a stub there, which jumps to the definition that this returns.
pub fn behind_stub(name: &CStr, bound: usize) -> usize {
    let is_stub = startup_modules().first().is_some_and(|first| first.has_stub(name, bound));
    is_stub.then(|| startup_symbol(name)).flatten().unwrap_or(bound)
}

impl Module {
    /// Whether it is sure never to be unloaded.
    pub fn is_permanent(&self) -> bool {
        startup_modules().iter().any(|other| other.is_same(self))
    }

    pub fn is_loader(&self) -> bool {
        match auxiliary(libc::AT_BASE) {
            // The loader was run as a command, or there is none.
            0 => self.file_name().starts_with(b"ld-"),
            start => self.bias == start,
        }
    }
}
