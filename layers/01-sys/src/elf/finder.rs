//! The module at an address, found without the loader's lock where glibc allows it.

use super::{Module, find_module};
use crate::environment::auxiliary;
use crate::pages::PAGE;
use core::ffi::{CStr, c_char, c_int};
use core::mem::{MaybeUninit, transmute};
use core::slice;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use libc::{Elf64_Ehdr, Elf64_Phdr};

/// The public part of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
    dynamic: usize,
    next: *const LinkMap,
    previous: *const LinkMap,
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct FoundObject {
    flags: u64,
    start: usize,
    end: usize,
    link_map: *const LinkMap,
    unwind_index: usize,
    reserved: [MaybeUninit<u64>; 7],
}

type FindObject = unsafe extern "C" fn(usize, *mut FoundObject) -> c_int;

/// `_dl_find_object`, which came with glibc 2.35.
#[inline]
fn lock_free_finder() -> Option<FindObject> {
    const ABSENT: usize = 1;
    static FUNCTION: AtomicUsize = AtomicUsize::new(0);
    let mut address = FUNCTION.load(Relaxed);
    if address == 0 {
        let libc = search(libc::getauxval as *const () as usize);
        address = libc.and_then(|libc| libc.symbol(c"_dl_find_object")).unwrap_or(ABSENT);
        FUNCTION.store(address, Relaxed);
    }
    // SAFETY: the symbol has this signature, and libc is never unloaded.
    (address != ABSENT).then(|| unsafe { transmute::<usize, FindObject>(address) })
}

#[inline]
fn find_object(finder: FindObject, address: usize) -> Option<FoundObject> {
    let mut found = MaybeUninit::uninit();
    // SAFETY: the call fills the structure when it returns zero.
    unsafe { (finder(address, found.as_mut_ptr()) == 0).then(|| found.assume_init()) }
}

fn search(address: usize) -> Option<Module> {
    find_module(|module| module.contains(address).then_some(module))
}

impl Module {
    pub fn containing(address: usize) -> Option<Self> {
        if let Some(finder) = lock_free_finder()
            && let Some(module) = Self::from_headers(&find_object(finder, address)?)
        {
            return module.contains(address).then_some(module);
        }
        search(address)
    }

    /// Where the module that holds `address` begins. Cheaper than [`Module::containing`].
    #[inline]
    pub fn start_of(address: usize) -> Option<usize> {
        match lock_free_finder() {
            Some(finder) => find_object(finder, address).map(|found| found.start),
            None => Self::containing(address).map(|module| module.range().start),
        }
    }

    fn from_headers(found: &FoundObject) -> Option<Self> {
        // SAFETY: the loader describes a mapped module. The headers of a library are checked to
        // lie in its first page; the kernel says where those of the executable are.
        unsafe {
            let map = &*found.link_map;
            let name = CStr::from_ptr(map.name);
            let (table, count) = if map.previous.is_null() && name.is_empty() {
                (auxiliary(libc::AT_PHDR), auxiliary(libc::AT_PHNUM))
            } else {
                let header = (found.start as *const Elf64_Ehdr).read_unaligned();
                let (offset, count) = (header.e_phoff as usize, usize::from(header.e_phnum));
                let fits = offset.saturating_add(count * size_of::<Elf64_Phdr>()) <= PAGE;
                (header.e_ident.starts_with(b"\x7fELF") && fits).then_some(())?;
                (found.start + offset, count)
            };
            let segments = slice::from_raw_parts(table as *const Elf64_Phdr, count);
            Some(Self { bias: map.bias, name, segments })
        }
    }
}
