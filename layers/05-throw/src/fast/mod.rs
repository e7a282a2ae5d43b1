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
pub unsafe fn raise(exception: Exception, thrower: &Registers) -> Reason {
    // SAFETY: the caller's promise.
    let Err(reason) = unsafe { search_and_land(exception, thrower) };
    cold_path();
    exception.set_notes([0; 2]);
    reason
}

/// # Safety
/// As for [`raise`].
#[inline(always)]
unsafe fn search_and_land(exception: Exception, thrower: &Registers) -> Result<Infallible, Reason> {
    if !settings::is_fast() {
        return Err(Reason::TurnedOff);
    }
    if has_shadow_stack() {
        return Err(Reason::ShadowStack);
    }
    let (personality, trusted) = Runtime::personality_of(&exception, thrower.frame.pc)?;
    let mut walk = Walk::new(exception, personality, trusted, thrower);
    let mut spare = MaybeUninit::uninit();

    // Up to the first landing pad every register is restored, and one pass serves both phases.
    let mut registers = *thrower;
    let (first_pad, mut verdict) = loop {
        let (site, verdict) = walk.examine(registers.frame.pc, &mut spare)?;
        if !matches!(verdict, Verdict::Pass) {
            break (site.landing(registers.frame.pc), verdict);
        }
        // SAFETY: each frame is the live caller of the one before.
        registers = unsafe { site.rule.restore(&registers, walk.ceiling) }.ok_or(OFF_THE_STACK)?;
    };
    let first_selector = verdict.selector();

    let (mut frame, mut pad) = (registers.frame, first_pad);
    if let Verdict::Cleanup = verdict {
        verdict = loop {
            let (site, verdict) = walk.examine(frame.pc, &mut spare)?;
            if let Verdict::Catch { .. } = verdict {
                pad = site.landing(frame.pc);
                break verdict;
            }
            // SAFETY: as above.
            frame = unsafe { site.rule.caller(&frame, walk.ceiling) }.ok_or(OFF_THE_STACK)?;
        };
    }
    let Verdict::Catch { selector, adjusted_object } = verdict else { unreachable!() };

    exception.set_handler(Handler {
        sp: frame.sp,
        landing_pad: pad.address,
        selector,
        adjusted_object,
    });
    exception.set_notes([walk.sites.trusted().get() as usize, !personality]);
    Event::FastThrow.count();
    // SAFETY: the pad belongs to the frame that the registers describe.
    unsafe { land(&registers, first_pad, &exception, first_selector) }
}

const OFF_THE_STACK: Reason = Reason::DamagedTables;

/// Enters the next landing pad. Returns if the system unwinder is to do so.
///
/// # Safety
/// `caller` holds the registers of a live frame of this thread, which `exception` is leaving.
#[inline(always)]
pub unsafe fn resume(exception: Exception, caller: &Registers) -> Option<Infallible> {
    if !settings::is_fast() {
        return None;
    }
    // After a search by the system these are its pointers, and the personality matches no frame's.
    let [trusted, personality] = exception.notes();
    let trusted =
        Stamp::from_raw(if personality as isize >= 0 { return None } else { trusted as u64 });
    let mut walk = Walk::new(exception, !personality, trusted, caller);
    let handler = exception.handler();
    let mut spare = MaybeUninit::uninit();
    let mut registers = *caller;
    loop {
        let pc = registers.frame.pc;
        let (site, is_permanent) = walk.sites.get(pc, &mut spare);
        let (pad, selector) = if registers.frame.sp == handler.sp {
            // A destructor that rethrew and caught this very exception leaves a stale handler.
            let pad = site.landing(pc);
            (site.duty == Duty::Match && pad.address == handler.landing_pad).then_some(())?;
            (pad, handler.selector)
        } else {
            match walk.judge(site, pc, is_permanent).ok()? {
                Verdict::Pass => {
                    // SAFETY: each frame is the live caller of the one before.
                    registers = unsafe { site.rule.restore(&registers, walk.ceiling) }?;
                    continue;
                }
                Verdict::Cleanup => (site.landing(pc), 0),
                Verdict::Catch { .. } => return None,
            }
        };
        Event::FastResume.count();
        // SAFETY: the pad belongs to the frame that the registers describe.
        unsafe { land(&registers, pad, &exception, selector) }
    }
}

struct Walk {
    exception: Exception,
    /// The routine whose work the fast path knows how to do for this exception.
    personality: usize,
    sites: Lookup<CallSite>,
    ceiling: Ceiling,
}

impl Walk {
    #[inline(always)]
    fn new(exception: Exception, personality: usize, trusted: Stamp, start: &Registers) -> Self {
        let ceiling = Ceiling::above(&start.frame);
        Self { exception, personality, sites: SITES.lookup(trusted), ceiling }
    }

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
        if site.personality() != self.personality {
            cold_path();
            return Err(site.refusal().unwrap_or(Reason::UnknownPersonality));
        }
        match site.duty {
            Duty::Cleanup => Ok(Verdict::Cleanup),
            Duty::Match => matching::verdict(site, pc, is_permanent, &self.exception),
            _ => site.refusal().map_or(Ok(Verdict::Pass), Err),
        }
    }
}
