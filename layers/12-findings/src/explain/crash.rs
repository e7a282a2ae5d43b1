//! Crashes and hangs, which are no findings but deserve a stack.

use std::time::Duration;

use opnew_format::check::Guard;
use signal_hook::consts::{SIGBUS, SIGSEGV};

use super::{Explainer, Explanation};
use crate::collect::program_name;
use crate::words::{bytes, signal_name};
use crate::{Crash, FailedNew};

/// The first page is never mapped, so that a null pointer with a member's offset faults too.
const NULL_PAGE: u64 = 4096;

impl Explainer {
    pub(crate) fn explain_crash<'a>(&self, crash: &'a Crash) -> Explanation<'a> {
        let facts = &crash.facts;
        let title =
            format!("{} was ended by {}", program_name(&crash.process), signal_name(facts.signal));
        let mut explanation = Explanation::new(title, &crash.stack);
        let is_fault = matches!(facts.signal, SIGSEGV | SIGBUS);
        explanation.label = match facts.address {
            _ if crash.is_uncaught_exception() => Some("nothing caught an exception".into()),
            _ if facts.stack_overflow != 0 => Some("the stack overflowed".into()),
            address @ 1..NULL_PAGE if is_fault => {
                Some(format!("accesses {} past a null pointer", bytes(address)))
            }
            // A signal that was sent, or an address that the processor refuses, also gives zero.
            0 if is_fault => Some("accesses a null or malformed pointer".into()),
            address if is_fault => Some(format!("accesses {address:#x}, which it may not")),
            _ => None,
        };
        if is_fault
            && facts.address >= NULL_PAGE
            && facts.stack_overflow == 0
            && self.rerun.guard == Guard::Off
            && crash.failed_new.is_none()
        {
            explanation.help.push(format!(
                "if the pointer came from a released block, this finds the read: {}",
                self.rerun.command("--guard")
            ));
        }
        explanation.after_failure(crash.failed_new.as_deref())
    }

    pub(crate) fn explain_hang<'a>(
        &self,
        failed: &'a FailedNew,
        limit: Duration,
    ) -> Explanation<'a> {
        let title = format!(
            "the program did not end within {:.1} s after a new failed",
            limit.as_secs_f64()
        );
        let mut explanation = Explanation::new(title, &failed.stack);
        explanation.label = Some(format!("this new of {} was made to fail", bytes(failed.size)));
        explanation.help.push("look for a lock, or a wait, that the exception left behind".into());
        explanation.help.push(format!("to reproduce it, run: {}", failed.command));
        explanation
    }
}
