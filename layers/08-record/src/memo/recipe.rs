//! The words of a stack that decide its walk.

use super::storage;
use crate::stacks::MAX_DEPTH;
use arrayvec::ArrayVec;
use opnew_format::StackId;
use opnew_unwind::{Frame, Step};

// A check is one word: where to look, in words above the first stack pointer (16 bits), whether the
// value is a frame pointer and so counts from there too (1 bit), and the value (47 bits).
const PLACE_MASK: u64 = 0xffff;
/// The place of the first frame's own `bp`.
const IN_REGISTER: u64 = PLACE_MASK;
const IS_FRAME_POINTER: u64 = 1 << 16;
const VALUE_SHIFT: u32 = 17;

// A stored recipe is its first `pc`, a summary and the checks. The summary holds the stack's id
// (32 bits), the number of checks (16 bits) and whether the stack's code is permanent.
const HEAD_WORDS: usize = 2;
const IS_PERMANENT: u64 = 1 << 63;

/// A recipe in the making.
pub struct Recipe {
    start: Frame,
    checks: ArrayVec<u64, { 2 * MAX_DEPTH }>,
    /// Where the present `bp` was read.
    bp_slot: Option<usize>,
    is_repeatable: bool,
}

impl Recipe {
    pub fn new(start: Frame) -> Self {
        Self { start, checks: ArrayVec::new(), bp_slot: None, is_repeatable: true }
    }

    /// Notes the step from `frame` to `caller`. Each check vouches for the place of the next, so a
    /// recipe never reads beyond a stack that it does not fit.
    pub fn add(&mut self, frame: Frame, step: Step, caller: Frame) {
        if step.uses_bp {
            let place = self.bp_slot.map_or(Some(IN_REGISTER), |slot| self.place_of(slot));
            self.expect(
                place.map(|place| place | IS_FRAME_POINTER),
                frame.bp.wrapping_sub(self.start.sp),
            );
        }
        self.expect(self.place_of(step.return_slot), caller.pc);
        self.bp_slot = step.bp_slot.or(self.bp_slot);
        self.is_repeatable &= step.repeatable;
    }

    fn place_of(&self, slot: usize) -> Option<u64> {
        let offset = slot.wrapping_sub(self.start.sp) as u64;
        Some(offset / 8).filter(|&place| offset.is_multiple_of(8) && place < IN_REGISTER)
    }

    fn expect(&mut self, place: Option<u64>, value: usize) {
        match place.filter(|_| value.leading_zeros() >= VALUE_SHIFT) {
            Some(place) => self.checks.push((value as u64) << VALUE_SHIFT | place),
            None => self.is_repeatable = false,
        }
    }

    pub(super) fn store(&self, stack: StackId, is_permanent: bool) -> Option<Stored> {
        let words =
            self.is_repeatable.then(|| storage::words(HEAD_WORDS + self.checks.len()))??;
        words[0] = self.start.pc as u64;
        words[1] = u64::from(stack.get())
            | (self.checks.len() as u64) << 32
            | if is_permanent { IS_PERMANENT } else { 0 };
        words[HEAD_WORDS..].copy_from_slice(&self.checks);
        Some(Stored(words))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stored(&'static [u64]);

impl Stored {
    /// # Safety
    /// `words` is null, or came from [`Stored::as_ptr`].
    #[inline(always)]
    pub unsafe fn at(words: *const u64) -> Option<Self> {
        // SAFETY: the caller's promise. Stored recipes never change.
        (!words.is_null()).then(|| unsafe {
            let checks = usize::from((*words.add(1) >> 32) as u16);
            Self(core::slice::from_raw_parts(words, HEAD_WORDS + checks))
        })
    }

    pub fn as_ptr(self) -> *mut u64 {
        self.0.as_ptr().cast_mut()
    }

    #[inline(always)]
    pub fn stack(self) -> StackId {
        StackId::from_raw(self.0[1] as u32)
    }

    #[inline(always)]
    pub fn is_permanent(self) -> bool {
        self.0[1] & IS_PERMANENT != 0
    }

    pub fn follows(self, recipe: &Recipe) -> bool {
        recipe.is_repeatable && self.0[HEAD_WORDS..].iter().eq(&recipe.checks)
    }

    /// The place of the first check that the stack fails, mixed with what it holds there.
    ///
    /// # Safety
    /// `start` is a live frame.
    #[inline(always)]
    pub unsafe fn first_difference(self, start: Frame) -> Option<u64> {
        if self.0[0] != start.pc as u64 {
            return Some(start.pc as u64);
        }
        self.0[HEAD_WORDS..].iter().find_map(|&check| {
            let place = check & PLACE_MASK;
            // SAFETY: the checks so far have passed, so a walk would read this word too.
            let word = || unsafe { *(start.sp as *const usize).add(place as usize) };
            let value = if check & IS_FRAME_POINTER == 0 {
                word()
            } else {
                if place == IN_REGISTER { start.bp } else { word() }.wrapping_sub(start.sp)
            };
            (value as u64 != check >> VALUE_SHIFT).then_some(value as u64 ^ place << 48)
        })
    }
}
