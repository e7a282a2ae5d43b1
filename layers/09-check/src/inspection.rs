//! Looks at the whole heap at once, with every thread stopped.

use core::sync::atomic::Ordering::Relaxed;

use opnew_format::StackId;
use opnew_format::check::{Gap, Noticed};
use rustix::mm::{MprotectFlags, mprotect};

use crate::leaks::Survey;
use crate::proc::{self, Mapping};
use crate::shared::{Fresh, Lock, Shared};
use crate::stack::OwnStack;
use crate::world::{Standing, World};
use crate::{damage, leaks, settings, signals, thread, totals};

#[derive(Clone, Copy)]
pub struct Inspection {
    /// Where the calling thread stands, if leaks are to be looked for.
    pub leaks_from: Option<Standing>,
    /// The signal that set it off, or zero.
    pub signal: i32,
    pub stack: StackId,
    /// The program will not run on.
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

static INSPECTOR: Shared<Inspector> = Shared::new(Lock::Inspector);

impl Inspection {
    pub fn run(self) {
        let _signals = signals::hold_back();
        let Inspector { scans, stack } = &mut *INSPECTOR.lock();
        *stack = stack.or_else(OwnStack::new);
        match stack {
            // SAFETY: only the holder of the lock uses this stack.
            Some(stack) => unsafe { stack.run(|| self.run_here(scans)) },
            None => self.run_here(scans),
        }
    }

    fn run_here(self, scans: &mut u32) {
        let generation = opnew_record::current().generation();
        let own = self.leaks_from.filter(|_| settings().leaks);
        // Nothing is written until the threads go on, for one may hold the record's lock.
        let world = World::stop(self.is_final);
        if !world.is_whole {
            totals().note(Gap::ThreadNotStopped);
        }
        let is_idle = is_idle();
        // The sweep comes second: its list of damaged blocks would keep them alive.
        let survey = own.and_then(|own| {
            if is_idle { Some(Survey::default()) } else { survey(&world, own, generation) }
        });
        let damage = damage::sweep(generation);
        drop(world);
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

/// Whether this process has not used the heap. Brings the record's totals up to date.
pub fn is_idle() -> bool {
    thread::publish_totals();
    totals().allocations.load(Relaxed) + totals().releases.load(Relaxed) == 0
}

fn survey(world: &World, own: Standing, generation: u32) -> Option<Survey> {
    let mappings = &proc::mappings()?.list;
    let sealed = || mappings.iter().filter(|mapping| leaks::is_sealed(mapping));
    sealed().for_each(|mapping| set_access(mapping, mapping.access | MprotectFlags::READ));
    let survey = leaks::survey(world, own, mappings, generation);
    sealed().for_each(|mapping| set_access(mapping, mapping.access));
    survey
}

fn set_access(mapping: &Mapping, access: MprotectFlags) {
    // SAFETY: no other thread runs until the old access is back. A failure only hides the pages.
    let _ = unsafe { mprotect(mapping.range.start as _, mapping.range.len(), access) };
}
