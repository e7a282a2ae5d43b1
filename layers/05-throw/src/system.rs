//! Finds the function that a caller would have reached without us.
//!
//! The choice matters when a process holds two unwinders: a personality routine crashes on the
//! context of an unwinder that is not the one it is bound to.

use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::elf::Module;
use opnew_sys::{bound_address, elf, stderr};
use opnew_unwind::Stamp;

pub struct Function {
    name: &'static CStr,
    /// The definition that a static link with `--wrap` chose.
    linked: fn() -> Option<usize>,
    /// The address, once it is known to be the same for every caller and for ever.
    settled: AtomicUsize,
}

/// A function that the archive wraps. Where the unwinder is a shared library, the linker takes the
/// archive's own definition for the real one; its second name gives that away.
macro_rules! wrapped {
    ($name:literal) => {{
        let Ok(name) = CStr::from_bytes_with_nul(concat!($name, "\0").as_bytes()) else { panic!() };
        let linked = || {
            cfg!(feature = "wrappers").then_some(())?;
            bound_address!(concat!("__real_", $name))
                .filter(|&real| Some(real) != bound_address!(concat!("__opnew_", $name)))
        };
        Function { linked, ..Function::named(name) }
    }};
}

pub static RAISE: Function = wrapped!("_Unwind_RaiseException");
pub static RESUME: Function = wrapped!("_Unwind_Resume");
pub static RETHROW: Function = wrapped!("_Unwind_Resume_or_Rethrow");
pub static ALLOCATE: Function = wrapped!("__cxa_allocate_exception");
pub static ALLOCATE_DEPENDENT: Function = wrapped!("__cxa_allocate_dependent_exception");
pub static BEGIN_CATCH: Function = Function::named(c"__cxa_begin_catch");

/// A definition in a library that can be unloaded. `seal` binds its address to the caller, the name
/// and the library's stamp, so a stale or torn entry is a miss.
struct Unsettled {
    address: AtomicUsize,
    seal: AtomicUsize,
}

const UNSETTLED_BITS: u32 = 8;

static UNSETTLED: [Unsettled; 1 << UNSETTLED_BITS] =
    [const { Unsettled { address: AtomicUsize::new(0), seal: AtomicUsize::new(0) } }; _];

/// Whether the module holds the core of a C++ runtime, which it may have linked statically.
pub fn is_cxx_runtime(module: &elf::Module) -> bool {
    module.symbol(c"__cxa_get_globals").is_some()
}

impl Function {
    pub const fn named(name: &'static CStr) -> Self {
        Self { name, linked: || None, settled: AtomicUsize::new(0) }
    }

    /// Like [`Function::find`], for calls that cannot go on without it.
    #[inline]
    pub fn require(&self, caller: usize) -> usize {
        self.find(caller).unwrap_or_else(|| {
            let name = self.name.to_str().unwrap_or_default();
            stderr::die(format_args!("{name} is needed, and no other library defines it"))
        })
    }

    /// The definition for the code that `caller` returns to.
    #[inline]
    pub fn find(&self, caller: usize) -> Option<usize> {
        match self.settled.load(Relaxed) {
            0 => self.look_up(caller),
            address => Some(address),
        }
    }

    #[cold]
    fn look_up(&self, caller: usize) -> Option<usize> {
        let settle = |address: &usize| self.settled.store(*address, Relaxed);
        let early = || elf::startup_modules_after_own().find_map(|module| module.symbol(self.name));
        if let Some(address) = (self.linked)().or_else(early).inspect(settle) {
            return Some(address);
        }
        let caller = Module::containing(caller - 1);
        let key = caller.map_or(0, |module| Stamp::of_module(&module).get() as usize)
            ^ self.name.as_ptr() as usize;
        let entry = &UNSETTLED[key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - UNSETTLED_BITS)];
        let seal = |address: usize| {
            let stamp = Stamp::of_module(&Module::containing(address)?).get() as usize;
            Some(key ^ (stamp ^ address).rotate_left(32))
        };
        if let address @ 1.. = entry.address.load(Relaxed)
            && seal(address) == Some(entry.seal.load(Relaxed))
        {
            return Some(address);
        }
        let first = self.definition(0).or_else(|| self.earlier_definition())?;
        if Module::containing(first).is_some_and(|module| module.is_permanent()) {
            return Some(first).inspect(settle);
        }
        let address = self.among_several(caller).unwrap_or(first);
        entry.seal.store(seal(address)?, Relaxed);
        entry.address.store(address, Relaxed);
        Some(address)
    }

    /// Modules after ours come first. One before it may be a wrapper that has called us.
    fn definition(&self, mut skipped: usize) -> Option<usize> {
        let mut is_past_own = false;
        elf::find_module(|module| {
            let address = is_past_own.then(|| module.symbol(self.name)).flatten();
            is_past_own |= module.is_own();
            address.filter(|_| skipped.checked_sub(1).map(|left| skipped = left).is_none())
        })
    }

    /// For a copy that was loaded after the runtime. Sanitizers and other copies, which all define
    /// `malloc`, might pass the call back.
    fn earlier_definition(&self) -> Option<usize> {
        let may_serve =
            |module: elf::Module| !module.is_own() && module.symbol(c"malloc").is_none();
        elf::find_module(|module| module.symbol(self.name).filter(|_| may_serve(module)))
    }

    /// The definition that ours hides, if it is the program's own and comes with `partner`.
    pub fn replacement(&self, partner: &CStr) -> Option<usize> {
        let mut later = elf::startup_modules_after_own();
        let home = later.find(|module| module.symbol(partner).is_some())?;
        home.symbol(self.name).filter(|_| !is_cxx_runtime(home))
    }

    /// As the loader binds: the global scope first, then what the caller's library depends on.
    /// `dlsym` is kept for this rare case, since it waits for any `dlopen` that is in progress.
    fn among_several(&self, caller: Option<Module>) -> Option<usize> {
        self.definition(1)?;
        // SAFETY: looks a name up, and takes back the error that a failure leaves for `dlerror`.
        unsafe {
            let global = libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr());
            if !global.is_null() {
                return Some(global as usize);
            }
            libc::dlerror();
        }
        caller?.symbol_in_scope(self.name)
    }
}
