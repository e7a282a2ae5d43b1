//! The calling thread's stack, as a number.

use crate::memo::{self, Recipe};
use crate::stacks::{MAX_DEPTH, depth, intern, newest};
use arrayvec::ArrayVec;
use opnew_format::StackId;
use opnew_unwind::{Frame, Step, Walker};

/// The tools' usual depths get buffers no larger than they need, for a fiber's stack may be small.
const SHALLOW: usize = 24;
const DEEP: usize = 68;
/// Enough to get out of `abort` and `std::terminate`, and see who called them.
const LEAST_CRASH_DEPTH: usize = 16;

/// The stack of the function that this is inlined into.
#[inline(always)]
pub fn capture() -> StackId {
    // SAFETY: the caller's own frame.
    unsafe { capture_from(Frame::here()) }
}

/// The stack from `start` outwards. One that has been seen before is not walked again.
///
/// # Safety
/// `start` is a live frame of the calling thread.
#[inline(always)]
pub unsafe fn capture_from(start: Frame) -> StackId {
    // Apart from the search, so that the usual case saves no registers.
    #[inline(never)]
    unsafe fn foresee_or_search(pc: usize, sp: usize, bp: usize) -> StackId {
        // SAFETY: the caller's promise.
        unsafe {
            memo::foresee(Frame { pc, sp, bp }).unwrap_or_else(|| recall_or_learn(pc, sp, bp))
        }
    }
    #[inline(never)]
    unsafe fn recall_or_learn(pc: usize, sp: usize, bp: usize) -> StackId {
        let start = Frame { pc, sp, bp };
        // SAFETY: the caller's promise.
        unsafe {
            memo::recall(start).unwrap_or_else(|vacancy| match depth() {
                ..=SHALLOW => learn::<SHALLOW>(start, vacancy),
                deep if deep <= DEEP => learn::<DEEP>(start, vacancy),
                _ => learn::<MAX_DEPTH>(start, vacancy),
            })
        }
    }
    // SAFETY: the caller's promise. Three words travel in registers, and a struct does not.
    unsafe { foresee_or_search(start.pc, start.sp, start.bp) }
}

/// Like [`capture_from`], for a frame that is not worth remembering, such as a crash's.
///
/// # Safety
/// As for [`capture_from`].
pub unsafe fn walk_from(start: Frame) -> StackId {
    // SAFETY: the caller's promise.
    unsafe { walk::<MAX_DEPTH>(start, depth().max(LEAST_CRASH_DEPTH), |_, _, _| {}) }
}

#[cold]
#[inline(never)]
unsafe fn learn<const FRAMES: usize>(start: Frame, vacancy: memo::Vacancy) -> StackId {
    let mut recipe = Recipe::<FRAMES>::new(start);
    let newest = newest();
    // SAFETY: the caller's promise.
    let stack = unsafe {
        walk::<FRAMES>(start, depth(), |frame, step, caller| recipe.add(frame, step, caller))
    };
    // Many stacks occur only once, and a recipe takes more memory than its stack.
    if stack.get() <= newest.get() {
        vacancy.fill(&recipe, stack);
    }
    stack
}

#[inline(always)]
unsafe fn walk<const FRAMES: usize>(
    start: Frame,
    depth: usize,
    mut on_step: impl FnMut(Frame, Step, Frame),
) -> StackId {
    let mut addresses = ArrayVec::<usize, FRAMES>::new();
    // SAFETY: the caller's promise.
    let mut walker = unsafe { Walker::new(start) };
    addresses.push(start.pc);
    while addresses.len() < depth.min(FRAMES) {
        let frame = walker.frame();
        let Some(step) = walker.step() else { break };
        on_step(frame, step, walker.frame());
        addresses.push(walker.frame().pc);
    }
    intern(&addresses)
}

#[cfg(test)]
mod tests {
    use super::*;
    use core::hint::black_box;

    /// Takes a stack, and tells whether it was spared the walk.
    type Probe = unsafe fn(Frame) -> (StackId, bool);

    unsafe fn was_known(here: Frame) -> (StackId, bool) {
        // SAFETY: the caller's own frame.
        unsafe {
            let was_known = memo::recall(here).is_ok();
            assert_eq!(capture_from(here), walk_from(here));
            (capture_from(here), was_known)
        }
    }

    /// Takes the stack only once, since each capture is a step in the forecast.
    unsafe fn was_foreseen(here: Frame) -> (StackId, bool) {
        // SAFETY: the caller's own frame.
        unsafe {
            let foreseen = memo::foresee(here);
            let stack = foreseen.unwrap_or_else(|| capture_from(here));
            assert_eq!(stack, walk_from(here));
            (stack, foreseen.is_some())
        }
    }

    /// Reaches the bottom by the path that `turns` spells, through frames of two sizes.
    #[inline(never)]
    fn descend<const PAD: usize>(turns: u32, probe: Probe) -> (StackId, bool) {
        let pad = black_box([0u8; PAD]);
        let found = match turns {
            // SAFETY: this function's own frame.
            1 => unsafe { probe(Frame::here()) },
            _ if turns & 1 == 0 => descend::<8>(turns >> 1, probe),
            _ => descend::<200>(turns >> 1, probe),
        };
        black_box(&pad);
        found
    }

    #[test]
    fn remembered_stacks_equal_walked_ones() {
        extern crate std;
        let mut stacks = std::collections::HashSet::new();
        let mut known = 0;
        for round in 0..black_box(6) {
            for turns in 1024..2048 {
                let (stack, was_known) = descend::<8>(turns, was_known);
                stacks.insert(stack.get());
                known += usize::from(was_known && black_box(round) == 5);
            }
        }
        assert_eq!(stacks.len(), 1024);
        assert!(known > 1000, "only {known} stacks were recalled");
    }

    #[test]
    fn a_stack_is_foreseen_even_where_the_last_one_has_two_successors() {
        // The first stack leads to one that is just as deep, and to a deeper one, by turns.
        const CYCLE: [u32; 4] = [0b1_0011, 0b1_1001, 0b1_0011, 0b1_1111];
        let turns = CYCLE.iter().cycle().take(black_box(2000));
        let foreseen = turns.filter(|&&turns| descend::<8>(turns, was_foreseen).1).count();
        assert!(foreseen > 1900, "only {foreseen} stacks were foreseen");
    }
}
