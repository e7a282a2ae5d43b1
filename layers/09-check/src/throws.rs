//! Notes where exceptions are thrown and caught, from which the command explains leaks.

use core::sync::atomic::Ordering::Relaxed;

use opnew_format::check::{THROW, Throw};
use opnew_record::capture_from;
use opnew_throw::{Exception, Observer};
use opnew_unwind::Frame;

use crate::Checker;
use crate::scratch::{self, Map};
use crate::shared::{Lock, Shared};
use crate::thread::Thread;

/// By fork generation, throwing stack and catching stack.
static WRITTEN: Shared<Map<(u32, u32, u32), ()>> = Shared::new(Lock::Throws);

impl Observer for Checker {
    fn thrown(_: &Exception, frame: Frame) {
        if let Some(thread) = Thread::current() {
            // SAFETY: the thrower's frame is live.
            thread.thrown.store(unsafe { capture_from(frame) }.get(), Relaxed);
        }
    }

    fn rethrown(exception: &Exception, frame: Frame) {
        Self::thrown(exception, frame);
    }

    fn caught(exception: &Exception, frame: Frame) {
        let Some(thread) = Thread::current() else { return };
        // SAFETY: the catcher's frame is live.
        let (thrown, caught) = (thread.take_thrown(), unsafe { capture_from(frame) });
        scratch::entry(
            &mut WRITTEN.lock(),
            (thread.generation(), thrown.get(), caught.get()),
            || {
                let recorder = opnew_record::current();
                recorder.publish(thrown);
                recorder.publish(caught);
                let type_info = recorder.locate(exception.type_info());
                recorder.append(THROW, &[], |entry| *entry = Throw { thrown, caught, type_info });
            },
        );
    }
}
