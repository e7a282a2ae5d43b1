//! The kinds of slot.

use opnew_sys::pages::PAGE;

use super::GRANULE;

const STEP: usize = 16;
/// Plain slots grow by `STEP` up to this size, and then by four classes to a doubling.
const FINE: usize = 512;
const FINE_CLASSES: usize = FINE / STEP;
const LAST_PLAIN: usize = 68;
const LAST_GUARDED: usize = LAST_PLAIN + 32;

/// Plain slots lie side by side. Guarded slots are whole pages with one more page between them.
/// A large slot is a mapping of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u8);

static ROOM: [u32; 256] = {
    let mut rooms = [0; 256];
    let mut index = 0;
    while index <= LAST_GUARDED {
        rooms[index] = room_of(index) as u32;
        index += 1;
    }
    rooms
};

const fn room_of(index: usize) -> usize {
    if index <= FINE_CLASSES {
        index * STEP
    } else if index <= LAST_PLAIN {
        let coarse = index - FINE_CLASSES - 1;
        ((FINE / 4) << (coarse / 4)) * (5 + coarse % 4)
    } else {
        (index - LAST_PLAIN) * PAGE
    }
}

impl Class {
    pub const LARGE: Self = Self(LAST_GUARDED as u8 + 1);
    pub const LARGE_GUARDED: Self = Self(LAST_GUARDED as u8 + 2);
    /// The room of the largest class that is at most one step too big for its blocks.
    pub const FINE: usize = FINE;
    /// The number of classes whose slots are used again.
    pub const SHARED: usize = LAST_GUARDED + 1;

    /// The smallest plain class with `room` bytes.
    #[inline(always)]
    pub fn plain(room: usize) -> Option<Self> {
        if room <= FINE {
            return Some(Self(room.div_ceil(STEP) as u8));
        }
        let doubling = (room - 1).ilog2() as usize;
        let quarter = (room - 1) >> (doubling - 2) & 3;
        let index = FINE_CLASSES + 1 + (doubling - FINE.ilog2() as usize) * 4 + quarter;
        (index <= LAST_PLAIN).then_some(Self(index as u8))
    }

    /// The smallest guarded class with `room` bytes.
    pub fn guarded(room: usize) -> Option<Self> {
        let index = LAST_PLAIN + room.div_ceil(PAGE).max(1);
        (index <= LAST_GUARDED).then_some(Self(index as u8))
    }

    #[inline(always)]
    pub(super) const fn from_index(index: u8) -> Self {
        Self(index)
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.0.into()
    }

    #[inline(always)]
    pub fn is_fine(self) -> bool {
        self.index() <= FINE_CLASSES
    }

    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.index() <= LAST_PLAIN
    }

    #[inline(always)]
    pub fn is_large(self) -> bool {
        self.index() > LAST_GUARDED
    }

    pub fn is_guarded(self) -> bool {
        !self.is_plain() && self != Self::LARGE
    }

    /// The bytes of a slot that is not large.
    #[inline(always)]
    pub fn room(self) -> usize {
        if self.is_fine() { self.index() * STEP } else { ROOM[self.index()] as usize }
    }

    /// The distance from one slot to the next.
    pub(super) fn stride(self) -> usize {
        self.room() + if self.is_guarded() { PAGE } else { 0 }
    }

    /// The bytes at either end of a span that belong to no slot, so that a short stray access
    /// stays in the span.
    pub(super) fn margin(self) -> usize {
        if self.is_guarded() { PAGE } else { 64 }
    }

    pub(super) fn span_length(self) -> usize {
        if self.stride() <= PAGE { GRANULE } else { 16 * GRANULE }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_gets_the_tightest_class() {
        for room in 1..=256 << 10 {
            let class = Class::plain(room).unwrap();
            assert!(class.is_plain() && class.room() >= room, "{room}");
            assert!(room_of(class.index() - 1) < room, "{room}");
        }
        assert_eq!(Class::plain((256 << 10) + 1), None);
        assert_eq!(Class::plain(usize::MAX), None);
        assert_eq!(Class::guarded(PAGE + 1).map(Class::room), Some(2 * PAGE));
    }
}
