//! Looks at the whole heap at once, with every thread stopped.

use core::sync::atomic::Ordering::Relaxed;

use opnew_format::StackId;
use opnew_format::check::{Gap, Noticed};
use rustix::mm::{MprotectFlags, mprotect};

use crate::proc::{self, Mapping};
use crate::shared::{Fresh, Shared};
use crate::stack::OwnStack;
use crate::world::{Standing, World};
use crate::{damage, heap, leaks, settings, signals, thread, totals};

#[derive(Clone, Copy)]
pub struct Inspection {
    /// Where the calling thread stands, if leaks are to be looked for.
    pub leaks_from: Option<Standing>,
    /// The signal that set it off, or zero.
    pub signal: i32,
    pub stack: StackId,
    /// The process will not run on.
    pub is_final: bool,
}

/// One thread inspects at a time.
struct Inspector {
    scans: u32,
    stack: Option<OwnStack>,
}

impl Fresh for Inspector {
    const FRESH: Self = Self { scans: 0, stack: None };
}

static INSPECTOR: Shared<Inspector> = Shared::new();

impl Inspection {
    pub fn run(self) {
        let _signals = signals::hold_back();
        let Inspector { scans, stack } = &mut *INSPECTOR.lock();
        *stack = stack.or_else(OwnStack::new);
        match stack {
            // SAFETY: only the holder of the lock uses this stack.
            Some(stack) => unsafe { stack.run(&mut || self.run_here(scans)) },
            None => self.run_here(scans),
        }
    }

    fn run_here(self, scans: &mut u32) {
        let generation = opnew_record::current().generation();
        let own = self.leaks_from.filter(|_| settings().leaks);
        thread::publish_totals();
        // Most forked children only go on to `exec`, and have no block of their own.
        let (damage, survey) =
            if totals().allocations.load(Relaxed) + totals().releases.load(Relaxed) == 0 {
                (Default::default(), Some(leaks::Survey::default()))
            } else {
                // Nothing is written until the threads go on, for one may hold the record's lock.
                let world = World::stop(self.is_final);
                if !world.is_whole {
                    totals().note(Gap::ThreadNotStopped);
                }
                thread::publish_totals();
                let mappings = proc::mappings();
                let protected =
                    || mappings.iter().flatten().filter(|mapping| is_protected_block(mapping));
                protected().for_each(|mapping| set_access(mapping, MprotectFlags::READ));
                let damage = damage::sweep(generation);
                let survey = own
                    .and_then(|own| leaks::survey(&world, own, mappings.as_deref()?, generation));
                protected().for_each(|mapping| set_access(mapping, mapping.access));
                (damage, survey)
            };
        damage.iter().for_each(|damage| damage.report(Noticed::InSweep, self.stack));
        match (own, survey) {
            (None, _) => {}
            (_, None) => totals().note(Gap::LeakScanFailed),
            (_, Some(survey)) => {
                *scans += 1;
                survey.write(*scans, self.signal);
            }
        }
    }
}

/// Whether the program has made part of a live block unreadable. It may still hold pointers.
fn is_protected_block(mapping: &Mapping) -> bool {
    let Mapping { range, access, .. } = mapping;
    !access.contains(MprotectFlags::READ)
        && heap::find(range.start).is_some_and(|block| {
            block.is_live() && range.start < block.end() && range.end > block.start()
        })
}

fn set_access(mapping: &Mapping, access: MprotectFlags) {
    // SAFETY: no other thread runs until the old access is back. A failure only hides the pages.
    let _ = unsafe { mprotect(mapping.range.start as _, mapping.range.len(), access) };
}
