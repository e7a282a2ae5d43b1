//! Lets a tool watch exceptions. With [`Unobserved`] none of this is compiled in.

use crate::entry::{Operation, entry};
use crate::exception::Exception;
use opnew_unwind::{Frame, Registers};

/// Each call is made on the thread concerned, with a frame that is live during the call.
pub trait Observer {
    const IS_WATCHING: bool = true;

    /// `frame` is the C++ runtime's `__cxa_throw`.
    fn thrown(_exception: &Exception, _frame: Frame) {}

    /// By `throw;` or `std::rethrow_exception`.
    fn rethrown(_exception: &Exception, _frame: Frame) {}

    /// `frame` is the one that catches. `std::terminate` counts as a handler.
    fn caught(_exception: &Exception, _frame: Frame) {}

    /// The last reference to an exception that was thrown is gone. Its destructor runs next.
    fn destroyed(_exception: &Exception, _frame: Frame) {}
}

pub struct Unobserved;

impl Observer for Unobserved {
    const IS_WATCHING: bool = false;
}

#[inline(always)]
pub fn announce_throw<O: Observer>(exception: &Exception, frame: Frame) {
    if !O::IS_WATCHING {
        return;
    }
    exception.wrap_destructor(entry::<Destroy<O>> as *const () as usize);
    if exception.is_rethrown() {
        O::rethrown(exception, frame);
    } else {
        O::thrown(exception, frame);
    }
}

/// Stands in for the destructor of every exception that the observer has seen.
struct Destroy<O>(O);

impl<O: Observer> Operation for Destroy<O> {
    unsafe extern "C" fn run(object: usize, caller: &mut Registers) -> usize {
        extern "C" fn trivial_destructor() {}
        // SAFETY: the runtime passes the object, and frees it afterwards.
        let exception = unsafe { Exception::from_object(object) };
        let destructor = exception.map(|exception| {
            O::destroyed(&exception, caller.frame);
            exception.wrapped_destructor()
        });
        destructor.filter(|&address| address != 0).unwrap_or(trivial_destructor as *const () as _)
    }
}
