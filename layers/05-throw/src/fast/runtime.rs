//! Which personality routine the fast path may stand in for.
//!
//! It is the `__gxx_personality_v0` of the very runtime that throws. To any other routine the
//! exception may be foreign, and the routine may not be for C++ at all.

use crate::exception::{Exception, Vendor};
use crate::guarded::bound_personality;
use crate::statistics::Reason;
use crate::system;
use core::ffi::{CStr, c_int};
use core::mem::{MaybeUninit, transmute};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Release};
use opnew_sys::elf::Module;
use opnew_sys::{bound_address, elf};
use opnew_unwind::{FrameInfo, Obstacle, Site, SiteCache, Stamp};

const PERSONALITY: &CStr = c"__gxx_personality_v0";

/// By the return address of the call that raises.
static THROWERS: SiteCache<Runtime> = SiteCache::new();

#[derive(Clone, Copy)]
pub struct Runtime(Result<(usize, Vendor), Reason>);

impl Runtime {
    /// The routine for an exception that is raised from `pc`, and a stamp that is now current.
    #[inline(always)]
    pub fn personality_of(exception: &Exception, pc: usize) -> Result<(usize, Stamp), Reason> {
        let (mut throwers, mut spare) = (THROWERS.lookup(Stamp::PERMANENT), MaybeUninit::uninit());
        let (personality, vendor) = throwers.get(pc, &mut spare).0.0?;
        if vendor != exception.vendor() {
            return Err(Reason::Foreign);
        }
        Ok((personality, throwers.trusted()))
    }

    fn identify(thrower: &Module) -> Option<(usize, Vendor)> {
        // A static link has no symbol tables, and the array helpers rethrow from our own library.
        let (personality, is_llvm) = if thrower.is_own() {
            let personality = behind_stub(bound_personality()?);
            let home = Module::containing(personality)?;
            let mark = bound_address!("__cxa_increment_exception_refcount");
            (personality, mark.is_some_and(|mark| home.contains(mark)))
        } else {
            let mark = thrower.symbol(c"__cxa_increment_exception_refcount");
            (thrower.symbol(PERSONALITY)?, mark.is_some())
        };
        Some((personality, if is_llvm { Vendor::Llvm } else { Vendor::Gnu }))
    }
}

impl Site for Runtime {
    fn decode(_pc: usize, module: &Module, _info: &FrameInfo) -> Self {
        Self(Self::identify(module).ok_or(Reason::UnknownPersonality))
    }

    fn blocked(obstacle: Obstacle) -> Self {
        Self(Err(obstacle.into()))
    }
}

/// Code linked with `-static-libgcc` resumes in its own copy of the unwinder, whose calls to the
/// personality routine end in the shared one. That aborts unless it has been started once.
pub fn wake_system_unwinder(personality: usize) {
    static AWAKE: AtomicUsize = AtomicUsize::new(0);
    static BACKTRACE: system::Function = system::Function::named(c"_Unwind_Backtrace");
    type Backtrace = unsafe extern "C" fn(extern "C" fn() -> c_int, usize) -> c_int;
    extern "C" fn stop_at_once() -> c_int {
        const END_OF_STACK: c_int = 5;
        END_OF_STACK
    }
    if AWAKE.load(Acquire) == personality {
        return;
    }
    if let Some(backtrace) = BACKTRACE.find(personality + 1) {
        // SAFETY: the function has this signature, and the callback may ignore its arguments.
        unsafe { transmute::<usize, Backtrace>(backtrace)(stop_at_once, 0) };
    }
    AWAKE.store(personality, Release);
}

/// An executable that is not position-independent names the routine by a stub of its own.
pub fn behind_stub(personality: usize) -> usize {
    elf::behind_stub(PERSONALITY, personality)
}
