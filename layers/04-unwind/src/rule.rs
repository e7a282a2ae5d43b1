//! How to get from a frame to its caller's.

use crate::frame::{Ceiling, Frame, word_at};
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
    /// The same for [`crate::Registers::others`].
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
    /// `frame` is live, and is the one that this layout and `rule` describe.
    #[inline(always)]
    pub unsafe fn caller(&self, rule: &Rule, frame: &Frame) -> Frame {
        // SAFETY: both words are on the stack. If `rbp` is not saved, the anchor is read in vain.
        unsafe {
            let bp = select_unpredictable(
                rule.saved_bp == 0,
                frame.bp,
                word_at(self.slot(rule.saved_bp)),
            );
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

    /// Like [`Rule::caller`], and gives `others` the values that they had in the caller.
    ///
    /// # Safety
    /// As for [`Rule::caller`].
    #[inline(always)]
    pub unsafe fn restore(
        &self,
        frame: &Frame,
        others: &mut [usize; 5],
        ceiling: Ceiling,
    ) -> Option<Frame> {
        // SAFETY: the caller's promise. Saved registers lie in the frame.
        unsafe {
            let layout = self.layout(frame, ceiling)?;
            if self.saved_others != [0; 5] {
                for (register, &words_below) in others.iter_mut().zip(&self.saved_others) {
                    if words_below != 0 {
                        *register = word_at(layout.slot(words_below));
                    }
                }
            }
            Some(layout.caller(self, frame))
        }
    }
}
