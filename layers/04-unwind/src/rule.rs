//! How to get from a frame to its caller's.

use crate::frame::{Ceiling, Frame, Registers, word_at};
use core::hint::{cold_path, select_unpredictable};

/// Why a walk cannot go past a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The frame has no caller.
    EndOfStack,
    /// No module's tables cover the code. It may come from a JIT compiler.
    NoTables,
    /// The tables do not parse, or lead off the stack.
    DamagedTables,
    /// The kernel made the frame, for a signal handler.
    SignalFrame,
    /// The tables say something that no [`Rule`] can.
    UnusualFrame,
}

/// Where the canonical frame address (CFA) is: the caller's stack pointer, just above the
/// return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Base {
    /// `rsp + offset`.
    Sp,
    /// `rbp + offset`.
    Bp,
    /// Stored at `rbp + offset`, as in GCC's frames that realign the stack.
    Realigned,
    /// Not to be had.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub(crate) offset: i32,
    pub(crate) base: Base,
    /// With [`Base::None`], the reason. Otherwise what keeps [`Rule::restore`] from being exact.
    pub(crate) obstacle: Option<Obstacle>,
    /// Where `rbp` is saved, in words below [`Layout::anchor`]. Zero if it is not.
    pub(crate) saved_bp: u8,
    /// The same for [`Registers::others`].
    pub(crate) saved_others: [u8; 5],
}

/// A rule applied to one frame.
pub(crate) struct Layout {
    pub cfa: usize,
    /// The word above the saved registers.
    anchor: usize,
}

impl Layout {
    #[inline(always)]
    pub fn slot(&self, words_below: u8) -> usize {
        self.anchor - 8 * usize::from(words_below)
    }

    /// # Safety
    /// The frame is live.
    #[inline(always)]
    unsafe fn reload(&self, words_below: u8, unsaved: usize) -> usize {
        // SAFETY: the slot is on the stack, and so is the anchor, which is read in vain.
        let saved = unsafe { word_at(self.slot(words_below)) };
        select_unpredictable(words_below == 0, unsaved, saved)
    }

    /// # Safety
    /// `frame` is live, and is the one that this layout and `rule` describe.
    #[inline(always)]
    pub unsafe fn caller(&self, rule: &Rule, frame: &Frame) -> Frame {
        // SAFETY: both words lie between the stack pointer and the ceiling.
        unsafe {
            let bp = self.reload(rule.saved_bp, frame.bp);
            Frame { pc: word_at(self.cfa - 8), sp: self.cfa, bp }
        }
    }
}

impl Rule {
    pub const fn blocked(obstacle: Obstacle) -> Self {
        let obstacle = Some(obstacle);
        Self { offset: 0, base: Base::None, obstacle, saved_bp: 0, saved_others: [0; 5] }
    }

    /// What keeps this rule from giving the caller all of its registers back.
    #[inline]
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.obstacle
    }

    /// # Safety
    /// `frame` is live.
    #[inline(always)]
    pub(crate) unsafe fn layout(&self, frame: &Frame, ceiling: Ceiling) -> Option<Layout> {
        let offset = self.offset as usize;
        let on_stack = |address: usize| address > frame.sp && address <= ceiling.0;
        if self.base as u8 <= Base::Bp as u8 {
            let base = select_unpredictable(self.base == Base::Sp, frame.sp, frame.bp);
            let cfa = base.wrapping_add(offset);
            return on_stack(cfa).then(|| Layout { cfa, anchor: cfa - 8 });
        }
        cold_path();
        let (slot, anchor) = (frame.bp.wrapping_add(offset), frame.bp.wrapping_add(8));
        if self.base == Base::None || !on_stack(slot.wrapping_add(8)) || !on_stack(anchor) {
            return None;
        }
        // SAFETY: the word lies between the stack pointer and the ceiling.
        let cfa = unsafe { word_at(slot) };
        on_stack(cfa).then_some(Layout { cfa, anchor })
    }

    /// The caller's frame, or `None` if the rule leads off the stack.
    ///
    /// # Safety
    /// `frame` is live, and this is the rule for its `pc`.
    #[inline(always)]
    pub unsafe fn caller(&self, frame: &Frame, ceiling: Ceiling) -> Option<Frame> {
        // SAFETY: the caller's promise.
        unsafe { Some(self.layout(frame, ceiling)?.caller(self, frame)) }
    }

    /// Like [`Rule::caller`], with every callee-saved register.
    ///
    /// # Safety
    /// As for [`Rule::caller`].
    #[inline(always)]
    pub unsafe fn restore(&self, registers: &Registers, ceiling: Ceiling) -> Option<Registers> {
        // SAFETY: the caller's promise.
        unsafe {
            let layout = self.layout(&registers.frame, ceiling)?;
            let reload =
                |index: usize| layout.reload(self.saved_others[index], registers.others[index]);
            let others = [reload(0), reload(1), reload(2), reload(3), reload(4)];
            Some(Registers { frame: layout.caller(self, &registers.frame), others })
        }
    }
}
