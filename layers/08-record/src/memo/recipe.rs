//! The words of a stack that decide its walk.

use super::storage;
use arrayvec::ArrayVec;
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::{Acquire, Release};
use opnew_format::StackId;
use opnew_unwind::{Frame, Step};

/// One word of the stack, and what it must hold.
///
/// Half of a word is enough: where one return address is expected another stands, and no two call
/// sites lie an exact multiple of 4 GiB apart, short of a chance in billions.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Check {
    /// Bytes above the first stack pointer. Inverted for a frame pointer, whose value counts from
    /// there too.
    place: i32,
    value: u32,
}

impl Check {
    /// The place of the first frame's own `bp`.
    const IN_REGISTER: i32 = i32::MIN + 2;
    /// The last check has one of these places, and the stack's id for a value.
    const END_UNLOADABLE: i32 = i32::MIN + 1;
    const END: i32 = i32::MIN;
}

/// A recipe in the making.
pub struct Recipe<const FRAMES: usize> {
    start: Frame,
    /// For each step, the check of its frame pointer if it has one, and of its return address.
    steps: ArrayVec<(Option<Check>, Check), FRAMES>,
    /// Where the present `bp` was read.
    bp_slot: Option<usize>,
    is_repeatable: bool,
}

impl<const FRAMES: usize> Recipe<FRAMES> {
    pub fn new(start: Frame) -> Self {
        Self { start, steps: ArrayVec::new(), bp_slot: None, is_repeatable: true }
    }

    /// Notes the step from `frame` to `caller`. Each check vouches for the place of the next, so a
    /// recipe never reads beyond a stack that it does not fit.
    pub fn add(&mut self, frame: Frame, step: Step, caller: Frame) {
        let check = |place: Option<i32>, value: usize| {
            place.map(|place| Check { place, value: value as u32 })
        };
        let frame_pointer = step.uses_bp.then(|| {
            let inverted = |slot| self.place_of(slot).map(|place| !place);
            let place = self.bp_slot.map_or(Some(Check::IN_REGISTER), inverted);
            check(place, frame.bp.wrapping_sub(self.start.sp))
        });
        match (frame_pointer, check(self.place_of(step.return_slot), caller.pc)) {
            (Some(None), _) | (_, None) => self.is_repeatable = false,
            (frame_pointer, Some(returns)) => self.steps.push((frame_pointer.flatten(), returns)),
        }
        self.bp_slot = step.bp_slot.or(self.bp_slot);
        self.is_repeatable &= step.repeatable;
    }

    fn place_of(&self, slot: usize) -> Option<i32> {
        let offset = i32::try_from(slot.wrapping_sub(self.start.sp)).ok()?;
        (offset < !Check::IN_REGISTER).then_some(offset)
    }

    /// `known` is used again if it is the same.
    pub(super) fn store(
        &self,
        stack: StackId,
        is_unloadable: bool,
        known: Option<Stored>,
    ) -> Option<Stored> {
        if !self.is_repeatable {
            return None;
        }
        let place = if is_unloadable { Check::END_UNLOADABLE } else { Check::END };
        // The first check needs no place, and counts the whole groups that follow it instead.
        let plain = self.steps.iter().take_while(|(frame_pointer, _)| frame_pointer.is_none());
        let first = Check { place: (plain.count() / GROUP) as i32, value: self.start.pc as u32 };
        let steps = self
            .steps
            .iter()
            .flat_map(|&(frame_pointer, returns)| frame_pointer.into_iter().chain([returns]));
        let checks = [first].into_iter().chain(steps).chain([Check { place, value: stack.get() }]);
        let is_same = |known: &Stored| {
            // SAFETY: the comparison stops at the end of either recipe, where they would differ.
            checks.clone().zip(0..).all(|(check, index)| check == unsafe { *known.0.add(index) })
        };
        known.filter(is_same).or_else(|| {
            let front = size_of::<Links>() / size_of::<Check>();
            let room = storage::room(front + checks.clone().count())?.wrapping_add(front);
            // SAFETY: there is room for every check.
            checks.zip(0..).for_each(|(check, index)| unsafe { room.add(index).write(check) });
            Some(Stored(room))
        })
    }
}

pub(super) const SUCCESSORS: usize = 8;
/// This many checks of return addresses are made in one unrolled pass.
const GROUP: usize = 5;

/// The distances to a recipe's usual successors, counted in checks.
type Links = [AtomicI32; SUCCESSORS];

/// A finished recipe. Its checks never change. Before them are its [`Links`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stored(*mut Check);

pub(super) enum Verdict {
    Fits {
        stack: StackId,
        is_unloadable: bool,
    },
    /// The place of the first check that failed, and what the stack holds there.
    Differs(u64),
}

impl Stored {
    /// # Safety
    /// `checks` is null, or came from [`Stored::as_ptr`].
    #[inline(always)]
    pub unsafe fn at(checks: *mut Check) -> Option<Self> {
        (!checks.is_null()).then_some(Self(checks))
    }

    pub fn as_ptr(self) -> *mut Check {
        self.0
    }

    #[inline(always)]
    fn links(self) -> &'static Links {
        // SAFETY: `store` left these words zero, and they are never unmapped.
        unsafe { &*self.0.cast::<Links>().sub(1) }
    }

    /// The recipe itself, until another has been set.
    #[inline(always)]
    pub fn successor(self, way: usize) -> Self {
        Self(self.0.wrapping_offset(self.links()[way].load(Acquire) as isize))
    }

    /// One that lies too far away is not remembered.
    #[inline(always)]
    pub fn set_successor(self, way: usize, next: Self) {
        let distance = (next.0 as isize - self.0 as isize) / size_of::<Check>() as isize;
        if let Ok(distance) = i32::try_from(distance) {
            self.links()[way].store(distance, Release);
        }
    }

    /// # Safety
    /// `start` is a live frame.
    #[inline(always)]
    pub unsafe fn try_on(self, start: Frame) -> Verdict {
        let differs = |place: i32, value: u32| {
            Verdict::Differs(u64::from(value) << 32 | u64::from(place as u32))
        };
        // SAFETY: every recipe has a first check and a last. Those that come before a check have
        // passed, so a walk would read its word too.
        unsafe {
            let half_word =
                |place: i32| ((start.sp + place as usize) as *const u32).read_unaligned();
            let first = *self.0;
            if first.value != start.pc as u32 {
                return differs(0, start.pc as u32);
            }
            let mut next = self.0.add(1);
            for _ in 0..first.place {
                for Check { place, value } in (0..GROUP).map(|index| *next.add(index)) {
                    if half_word(place) != value {
                        return differs(place, half_word(place));
                    }
                }
                next = next.add(GROUP);
            }
            loop {
                let Check { place, value } = *next;
                let found = match place {
                    0.. => half_word(place),
                    Check::END | Check::END_UNLOADABLE => {
                        return Verdict::Fits {
                            stack: StackId::from_raw(value),
                            is_unloadable: place != Check::END,
                        };
                    }
                    Check::IN_REGISTER => (start.bp as u32).wrapping_sub(start.sp as u32),
                    _ => half_word(!place).wrapping_sub(start.sp as u32),
                };
                if found != value {
                    return differs(place, found);
                }
                next = next.add(1);
            }
        }
    }
}
