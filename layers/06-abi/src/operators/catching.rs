//! `try { return function(a, b); } catch (...) {}`, which Rust cannot say.

use super::runtime::CxxRuntime;
use core::mem::transmute;
use opnew_throw::{InFlight, call_guarded};

/// Calls the C++ function at `function`. `None` if it threw.
pub fn call(function: usize, first: usize, second: usize) -> Option<*mut u8> {
    let runtime = CxxRuntime::of_caller();
    // SAFETY: the function takes at most two words. What it throws is caught as the ABI says.
    unsafe {
        match call_guarded(runtime.personality(), function, [first, second]) {
            Ok(result) => Some(result as *mut u8),
            Err(InFlight(exception)) => {
                transmute::<usize, extern "C" fn(usize)>(runtime.begin_catch()?)(exception);
                transmute::<usize, extern "C" fn()>(runtime.end_catch()?)();
                None
            }
        }
    }
}
