//! Walks a stack for its return addresses.

use crate::cache::{Lookup, Site, SiteCache};
use crate::cfi::FrameInfo;
use crate::frame::{Ceiling, Frame, word_at};
use crate::rule::{Base, Obstacle, Rule};
use crate::stamp::Stamp;
use core::ffi::c_int;
use core::mem::{MaybeUninit, offset_of};
use opnew_sys::elf::Module;

static RULES: SiteCache<Rule> = SiteCache::new();

impl Site for Rule {
    fn decode(_pc: usize, _module: &Module, info: &FrameInfo) -> Self {
        info.rule
    }

    fn blocked(obstacle: Obstacle) -> Self {
        Rule::blocked(obstacle)
    }
}

/// What one step depended on, for those who remember stacks by the words that they are made of.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Where the caller's `pc` was read.
    pub return_slot: usize,
    /// Where the caller's `bp` was read, if the frame had saved it.
    pub bp_slot: Option<usize>,
    /// The frame's size came from its `bp`.
    pub uses_bp: bool,
    /// Nothing else was read. False for signal frames and for frames that realign the stack.
    pub repeatable: bool,
    /// The frame's code may be unloaded some day.
    pub unloadable: bool,
}

/// As an iterator it yields return addresses, innermost first, starting with its first frame's.
/// It ends at the first frame that has no caller or no unwind tables.
pub struct Walker {
    frame: Frame,
    ceiling: Ceiling,
    rules: Lookup<Rule>,
    started: bool,
}

impl Walker {
    /// # Safety
    /// `frame` stays live while the walker is in use.
    #[inline(always)]
    pub unsafe fn new(frame: Frame) -> Self {
        let rules = RULES.lookup(Stamp::PERMANENT);
        Self { frame, ceiling: Ceiling::above(&frame), rules, started: false }
    }

    #[inline(always)]
    pub fn frame(&self) -> Frame {
        self.frame
    }

    /// Moves to the caller.
    #[inline(always)]
    pub fn step(&mut self) -> Option<Step> {
        let mut spare = MaybeUninit::uninit();
        let (rule, is_permanent) = self.rules.get(self.frame.pc, &mut spare);
        // SAFETY: the frame is live.
        let Some(layout) = (unsafe { rule.layout(&self.frame, self.ceiling) }) else {
            core::hint::cold_path();
            return (rule.obstacle == Some(Obstacle::SignalFrame))
                .then(|| self.leave_signal_frame());
        };
        // SAFETY: the layout is this frame's.
        let caller = unsafe { layout.caller(rule, &self.frame) };
        // Makers of fibers end the chain with a null return address.
        if caller.pc == 0 {
            return None;
        }
        self.frame = caller;
        Some(Step {
            return_slot: layout.cfa - 8,
            bp_slot: (rule.saved_bp != 0).then(|| layout.slot(rule.saved_bp)),
            uses_bp: rule.base != Base::Sp,
            repeatable: rule.base != Base::Realigned,
            unloadable: !is_permanent,
        })
    }

    /// The interrupted code may have been on another stack.
    #[inline(always)]
    fn leave_signal_frame(&mut self) -> Step {
        let slots = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP]
            .map(|register| self.frame.sp + context_offset(register));
        // SAFETY: the kernel put a `ucontext_t` where the handler returns to the trampoline.
        let [rip, rsp, rbp] = slots.map(|slot| unsafe { word_at(slot) });
        self.frame = Frame::interrupted(rip, rsp, rbp);
        self.ceiling = Ceiling::above(&self.frame);
        let (return_slot, bp_slot) = (slots[0], Some(slots[2]));
        Step { return_slot, bp_slot, uses_bp: false, repeatable: false, unloadable: false }
    }
}

/// The return addresses above the calling function that lie in other modules, innermost first.
///
/// # Safety
/// The iterator is not used once that function has returned.
#[inline(always)]
pub unsafe fn foreign_callers() -> impl Iterator<Item = (usize, Module)> {
    // SAFETY: the caller's promise.
    let walker = unsafe { Walker::new(Frame::here()) };
    walker.filter_map(|pc| Some((pc, Module::containing(pc).filter(|home| !home.is_own())?)))
}

impl Iterator for Walker {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if core::mem::replace(&mut self.started, true) {
            self.step()?;
        }
        Some(self.frame.pc)
    }
}

/// Where a `ucontext_t` keeps `register`.
pub(crate) const fn context_offset(register: c_int) -> usize {
    offset_of!(libc::ucontext_t, uc_mcontext.gregs) + 8 * register as usize
}
