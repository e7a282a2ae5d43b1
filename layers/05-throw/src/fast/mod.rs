//! Both phases of a throw, from cached call sites and with no call to a personality routine.
//!
//! Nothing is changed before the search has found a handler, so up to then the system unwinder can
//! start afresh. After it the header is as that unwinder would have left it, so it can finish.

mod landing;
mod lsda;
mod matching;
mod runtime;
mod site;

use crate::exception::{Exception, Handler};
use crate::settings;
use crate::statistics::{Event, Reason};
use core::convert::Infallible;
use core::hint::cold_path;
use core::mem::MaybeUninit;
use landing::{has_shadow_stack, land};
use matching::Verdict;
use opnew_unwind::{Ceiling, Lookup, Registers, Stamp};
use runtime::Runtime;
use site::{CallSite, Duty, SITES};

/// Searches for a handler and enters the first landing pad. Returns only to say why it did not.
///
/// # Safety
/// `thrower` holds the registers of a live frame of this thread, which is throwing `exception`.
#[inline(always)]
pub unsafe fn raise(exception: Exception, thrower: &mut Registers) -> Reason {
    // SAFETY: the caller's promise.
    let Err(reason) = unsafe { search_and_land(exception, thrower) };
    cold_path();
    exception.set_notes([0; 2]);
    reason
}

/// # Safety
/// As for [`raise`].
#[inline(always)]
unsafe fn search_and_land(
    exception: Exception,
    thrower: &mut Registers,
) -> Result<Infallible, Reason> {
    if !settings::is_fast() {
        return Err(Reason::TurnedOff);
    }
    if has_shadow_stack() {
        return Err(Reason::ShadowStack);
    }
    let (personality, trusted) = Runtime::personality_of(&exception, thrower.frame.pc)?;
    let mut walk = Walk { exception, personality, sites: SITES.lookup(trusted) };
    let (mut frame, mut spare) = (thrower.frame, MaybeUninit::uninit());
    let ceiling = Ceiling::above(&frame);

    // Up to the first landing pad every register is restored, and one pass serves both phases.
    let (first_site, first_verdict) = loop {
        let (site, verdict) = walk.examine(frame.pc, &mut spare)?;
        if !matches!(verdict, Verdict::Pass) {
            break (site, verdict);
        }
        // SAFETY: each frame is the live caller of the one before.
        frame = unsafe { site.rule.restore(&frame, &mut thrower.others, ceiling) }
            .ok_or(OFF_THE_STACK)?;
    };
    let (first_frame, first_pad) = (frame, first_site.landing(frame.pc));

    let (mut site, mut verdict) = (first_site, first_verdict);
    let handler = loop {
        if let Verdict::Catch { selector, adjusted_object } = verdict {
            let landing_pad = site.landing(frame.pc).address;
            break Handler { sp: frame.sp, landing_pad, selector, adjusted_object };
        }
        // SAFETY: as above.
        frame = unsafe { site.rule.caller(&frame, ceiling) }.ok_or(OFF_THE_STACK)?;
        (site, verdict) = walk.examine(frame.pc, &mut spare)?;
    };

    exception.set_handler(handler);
    exception.set_notes([walk.sites.trusted().get() as usize, !personality]);
    Event::FastThrow.count();
    // SAFETY: the pad belongs to the frame that the registers describe.
    unsafe { land(first_frame, &thrower.others, first_pad, &exception, first_verdict.selector()) }
}

const OFF_THE_STACK: Reason = Reason::DamagedTables;

/// Enters the next landing pad. Returns if the system unwinder is to do so.
///
/// # Safety
/// `caller` holds the registers of a live frame of this thread, which `exception` is leaving.
#[inline(always)]
pub unsafe fn resume(exception: Exception, caller: &mut Registers) -> Option<Infallible> {
    if !settings::is_fast() {
        return None;
    }
    // Our search leaves the complement of an address. The system's leaves an address.
    let [trusted, complement] = exception.notes();
    if complement as isize >= 0 {
        return None;
    }
    let sites = SITES.lookup(Stamp::from_raw(trusted as u64));
    let mut walk = Walk { exception, personality: !complement, sites };
    let (mut frame, mut spare) = (caller.frame, MaybeUninit::uninit());
    let handler_sp = exception.handler().sp;
    let (pad, selector) = loop {
        let (site, is_permanent) = walk.sites.get(frame.pc, &mut spare);
        if frame.sp == handler_sp {
            // A destructor that rethrew and caught this very exception leaves a stale handler.
            let (pad, handler) = (site.landing(frame.pc), exception.handler());
            (site.duty == Duty::Match && pad.address == handler.landing_pad).then_some(())?;
            break (pad, handler.selector);
        }
        match walk.judge(site, frame.pc, is_permanent).ok()? {
            Verdict::Pass => {}
            Verdict::Cleanup => break (site.landing(frame.pc), 0),
            Verdict::Catch { .. } => return None,
        }
        // SAFETY: each frame is the live caller of the one before.
        frame = unsafe { site.rule.restore(&frame, &mut caller.others, Ceiling::at(handler_sp)) }?;
    };
    Event::FastResume.count();
    // SAFETY: the pad belongs to the frame that the registers describe.
    unsafe { land(frame, &caller.others, pad, &exception, selector) }
}

struct Walk {
    exception: Exception,
    /// The routine whose work the fast path knows how to do for this exception.
    personality: usize,
    sites: Lookup<CallSite>,
}

impl Walk {
    #[inline(always)]
    fn examine<'a>(
        &mut self,
        pc: usize,
        spare: &'a mut MaybeUninit<CallSite>,
    ) -> Result<(&'a CallSite, Verdict), Reason> {
        let (site, is_permanent) = self.sites.get(pc, spare);
        Ok((site, self.judge(site, pc, is_permanent)?))
    }

    /// What the frame that is at `site` does with the exception.
    #[inline(always)]
    fn judge(&self, site: &CallSite, pc: usize, is_permanent: bool) -> Result<Verdict, Reason> {
        if site.duty == Duty::None {
            return Ok(Verdict::Pass);
        }
        if site.personality() != self.personality || site.duty == Duty::Refuse {
            cold_path();
            return Err(site.refusal);
        }
        if site.duty == Duty::Match {
            return matching::verdict(site, pc, is_permanent, &self.exception);
        }
        Ok(if site.duty == Duty::Cleanup { Verdict::Cleanup } else { Verdict::Pass })
    }
}
