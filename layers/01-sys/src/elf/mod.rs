//! The modules that the loader has mapped, and their symbols.
//!
//! `dlsym` cannot serve: it allocates, and does not see libraries opened with `RTLD_LOCAL`.

mod contents;
mod finder;
mod notes;
mod scope;
mod startup;
mod symbols;

pub use startup::{behind_stub, startup_modules, startup_modules_after_own, startup_symbol};

use crate::environment::auxiliary;
use crate::pages::PAGE;
use core::ffi::{CStr, c_int, c_void};
use core::ops::Range;
use libc::{Elf64_Ehdr, Elf64_Phdr, dl_phdr_info};

/// The executable or a shared library. Valid until it is unloaded.
#[derive(Clone, Copy)]
pub struct Module {
    /// What is added to the addresses in the file.
    pub bias: usize,
    /// The path that it was loaded by. Empty for the executable.
    pub name: &'static CStr,
    pub segments: &'static [Elf64_Phdr],
}

/// Visits modules in the order that they were loaded, until `visit` has an answer.
///
/// Past the [`startup_modules`] this takes the lock on the loader's list, so hold no lock that
/// `malloc` or `free` needs.
pub fn find_module<T>(mut visit: impl FnMut(Module) -> Option<T>) -> Option<T> {
    let known = startup_modules();
    known.iter().copied().find_map(&mut visit).or_else(|| {
        let mut skipped = known.iter();
        find_with_thread_block(|module, _| skipped.next().is_none().then(|| visit(module))?)
    })
}

/// As [`find_module`], always under the lock, and tells whether the calling thread has the module's
/// thread-local block yet.
pub fn find_with_thread_block<T>(mut visit: impl FnMut(Module, bool) -> Option<T>) -> Option<T> {
    type Step<'a> = &'a mut dyn FnMut(Module, bool) -> bool;
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, step: *mut c_void) -> c_int {
        // SAFETY: the loader describes a mapped module, and `step` is the closure below.
        unsafe {
            let info = &*info;
            let module = Module {
                bias: info.dlpi_addr as usize,
                name: if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) },
                segments: match info.dlpi_phnum {
                    0 => &[],
                    count => core::slice::from_raw_parts(info.dlpi_phdr, count.into()),
                },
            };
            (*step.cast::<Step>())(module, !info.dlpi_tls_data.is_null()).into()
        }
    }
    let mut answer = None;
    let mut step: Step = &mut |module, has_block| {
        answer = visit(module, has_block);
        answer.is_some()
    };
    // SAFETY: `each` matches the data, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut step).cast()) };
    answer
}

/// The first definition of `name` in any module but the one that holds this code.
pub fn foreign_symbol(name: &CStr) -> Option<usize> {
    find_module(|module| module.symbol(name).filter(|_| !module.is_own()))
}

/// What follows the last slash.
pub fn file_name(path: &CStr) -> &[u8] {
    path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

impl Module {
    /// The one that holds this code.
    pub fn own() -> Option<Self> {
        find_module(|module| module.is_own().then_some(module))
    }

    /// The module whose file has this name, in whatever folder.
    pub fn named(file_name: &[u8]) -> Option<Self> {
        find_module(|module| (module.file_name() == file_name).then_some(module))
    }

    pub fn file_name(&self) -> &'static [u8] {
        file_name(self.name)
    }

    fn is_same(&self, other: &Self) -> bool {
        self.name.as_ptr() == other.name.as_ptr() && self.bias == other.bias
    }

    /// The library that the kernel maps into every process. Takes no lock.
    pub fn vdso() -> Option<Self> {
        // SAFETY: the kernel passes zero, or the address of a whole ELF image.
        unsafe {
            let start = auxiliary(libc::AT_SYSINFO_EHDR);
            let header = (start as *const Elf64_Ehdr).as_ref()?;
            let table = (start + header.e_phoff as usize) as *const Elf64_Phdr;
            let segments = core::slice::from_raw_parts(table, header.e_phnum.into());
            let first = segments.iter().find(|segment| segment.p_type == libc::PT_LOAD)?;
            Some(Self { bias: start.wrapping_sub(first.p_vaddr as usize), name: c"", segments })
        }
    }

    /// Where `segment` lies in memory.
    pub fn addresses(&self, segment: &Elf64_Phdr) -> Range<usize> {
        let start = self.bias.wrapping_add(segment.p_vaddr as usize);
        start..start + segment.p_memsz as usize
    }

    pub fn segments_of(&self, kind: u32) -> impl Iterator<Item = &'static Elf64_Phdr> + use<> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    /// The loaded segment that holds `address`.
    pub fn segment_at(&self, address: usize) -> Option<&'static Elf64_Phdr> {
        self.segments_of(libc::PT_LOAD).find(|segment| self.addresses(segment).contains(&address))
    }

    /// From the first page of its first segment to the end of its last.
    pub fn range(&self) -> Range<usize> {
        let loaded = self.segments_of(libc::PT_LOAD).map(|segment| self.addresses(segment));
        let whole = loaded.reduce(|first, last| first.start..last.end).unwrap_or_default();
        whole.start & !(PAGE - 1)..whole.end
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segment_at(address).is_some()
    }

    /// Whether this very code is part of the module.
    pub fn is_own(&self) -> bool {
        static MARK: u8 = 1;
        self.contains(&raw const MARK as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_agrees_with_dlsym() {
        // A plain function, an indirect one, one with an old version too, and data.
        for name in [c"getpid", c"strlen", c"memcpy", c"stderr"] {
            // SAFETY: looks a name up, and nothing more.
            let expected = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
            assert_eq!(foreign_symbol(name), Some(expected as usize), "{name:?}");
        }
        assert_eq!(foreign_symbol(c"no_such_symbol"), None);
    }
}
