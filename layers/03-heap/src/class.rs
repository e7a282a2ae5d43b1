//! Size classes, and the shape of each one's slabs.

use crate::map::GRANULE;
use opnew_sys::pages::PAGE;

/// Sizes up to here step by 16 bytes, so their class takes one shift to find.
pub const LINEAR_LIMIT: usize = 1024;
/// Sizes up to here step by an eighth of a power of two, and then by granules. Each power of two
/// also has a class 1/32 above it, for the common buffer with a header in front.
const GEOMETRIC_LIMIT: usize = 64 << 10;
/// Larger blocks get a span to themselves.
pub const CLASS_LIMIT: usize = 128 << 10;

const LAST_LINEAR: usize = LINEAR_LIMIT / 16;
const PER_POWER: usize = 9;
const LAST_GEOMETRIC: usize =
    LAST_LINEAR + PER_POWER * (GEOMETRIC_LIMIT / LINEAR_LIMIT).ilog2() as usize;
const LAST_BY_SIZE: usize = LAST_GEOMETRIC + (CLASS_LIMIT - GEOMETRIC_LIMIT) / GRANULE;
/// Two more classes have slabs that are aligned to their size, of two and of four granules.
const LAST: usize = LAST_BY_SIZE + 2;

/// The length of tables that are indexed by class.
pub const CLASS_SLOTS: usize = 128;
pub const MAX_SLAB_LENGTH: usize = 512 << 10;
pub const MAX_SLAB_BLOCKS: usize = 1024;
/// `offset * reciprocal >> RECIPROCAL_SHIFT` is `offset / size` for every offset in a slab.
pub const RECIPROCAL_SHIFT: u32 = 40;

/// glibc maps a block apart from 128 KiB on, counting a page of padding and its header, and unmaps it at
/// `free`. So programs free one that is made of whole pages with its guard page still in place.
#[inline]
pub fn may_be_left_protected(size: usize, align: usize) -> bool {
    align >= PAGE && size > (128 << 10) - 2 * PAGE
}

/// A size class, from 1. Zero stands for "no class" in the address map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u8);

#[derive(Clone, Copy)]
pub struct Shape {
    pub reciprocal: u64,
    size: u32,
    blocks: u16,
    granules: u16,
}

impl Class {
    #[inline(always)]
    pub fn of(size: usize) -> Option<Self> {
        let index = if size <= LINEAR_LIMIT {
            size.max(1).div_ceil(16)
        } else if size <= GEOMETRIC_LIMIT {
            let power = (size - 1).ilog2();
            let thirty_seconds = ((size - 1) >> (power - 5)) - 32;
            let within = usize::from(thirty_seconds > 0) + thirty_seconds / 4;
            LAST_LINEAR + 1 + PER_POWER * (power - LINEAR_LIMIT.ilog2()) as usize + within
        } else if size <= CLASS_LIMIT {
            LAST_GEOMETRIC + (size - GEOMETRIC_LIMIT).div_ceil(GRANULE)
        } else {
            return None;
        };
        Some(Self(index as u8))
    }

    /// The smallest class whose blocks hold `size` bytes at a multiple of `align`.
    #[inline]
    pub fn aligned(size: usize, align: usize) -> Option<Self> {
        if align > GRANULE {
            let index = LAST_BY_SIZE + (size.max(align) - 1).ilog2() as usize + 1
                - GRANULE.ilog2() as usize;
            return (index <= LAST).then_some(Self(index as u8));
        }
        if size > CLASS_LIMIT || may_be_left_protected(size, align) {
            return None;
        }
        // Classes lie on a grid of powers of two, so a multiple of `align` rounds up to another.
        Self::of((size.max(1) + align - 1) & !(align - 1))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (1..=LAST as u8).map(Self)
    }

    #[inline]
    pub fn from_index(index: u8) -> Option<Self> {
        (index != 0).then_some(Self(index))
    }

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0) % CLASS_SLOTS
    }

    #[inline]
    pub fn size(self) -> usize {
        self.shape().size()
    }

    pub fn slab_align(self) -> usize {
        GRANULE << self.index().saturating_sub(LAST_BY_SIZE)
    }

    #[inline]
    pub fn shape(self) -> &'static Shape {
        &SHAPES[self.index()]
    }
}

impl Shape {
    #[inline]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    #[inline]
    pub fn blocks(&self) -> usize {
        self.blocks.into()
    }

    #[inline]
    pub fn slab_length(&self) -> usize {
        usize::from(self.granules) * GRANULE
    }

    /// The shortest slab that wastes under 1/32. Busy classes start at two granules, if the bits allow.
    const fn of(size: usize) -> Self {
        let mut length = if size < 32 || size > 512 { GRANULE } else { 2 * GRANULE };
        while length % size > length / 32 {
            length += GRANULE;
        }
        assert!(length <= MAX_SLAB_LENGTH && length / size <= MAX_SLAB_BLOCKS);
        Self {
            reciprocal: (1u64 << RECIPROCAL_SHIFT).div_ceil(size as u64),
            size: size as u32,
            blocks: (length / size) as u16,
            granules: (length / GRANULE) as u16,
        }
    }
}

static SHAPES: [Shape; CLASS_SLOTS] = {
    let mut shapes = [Shape { reciprocal: 0, size: 0, blocks: 0, granules: 0 }; CLASS_SLOTS];
    let (mut index, mut size) = (1, 0usize);
    while index <= LAST_BY_SIZE {
        size += match size {
            0..LINEAR_LIMIT => 16,
            LINEAR_LIMIT..GEOMETRIC_LIMIT if size.is_power_of_two() => size / 32,
            LINEAR_LIMIT..GEOMETRIC_LIMIT => {
                (size + 1).next_multiple_of(1 << (size.ilog2() - 3)) - size
            }
            _ => GRANULE,
        };
        shapes[index] = Shape::of(size);
        index += 1;
    }
    while index <= LAST {
        shapes[index] = Shape::of(GRANULE << (index - LAST_BY_SIZE));
        index += 1;
    }
    shapes
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_gets_the_smallest_class_that_holds_it() {
        for size in 0..=CLASS_LIMIT {
            assert_eq!(Class::of(size), Class::all().find(|class| class.size() >= size), "{size}");
        }
        assert_eq!(Class::of(CLASS_LIMIT + 1), None);
    }

    #[test]
    fn alignments_above_a_granule_have_aligned_slabs_up_to_64_kib() {
        let slab = |size, align| {
            Class::aligned(size, align).map(|class| (class.size(), class.slab_align()))
        };
        assert_eq!(slab(0, 32 << 10), Some((32 << 10, 32 << 10)));
        assert_eq!(slab(32 << 10, 32 << 10), Some((32 << 10, 32 << 10)));
        assert_eq!(slab((32 << 10) + 1, 32 << 10), Some((64 << 10, 64 << 10)));
        assert_eq!(slab(1, 64 << 10), Some((64 << 10, 64 << 10)));
        for (size, align) in [((64 << 10) + 1, 32 << 10), (1, 128 << 10), (usize::MAX, 1 << 63)] {
            assert_eq!(slab(size, align), None);
        }
    }

    #[test]
    fn aligned_classes_are_multiples_of_the_alignment() {
        for align in (0..=GRANULE.ilog2()).map(|power| 1 << power) {
            for size in (0..=CLASS_LIMIT).step_by(13) {
                if align >= 4096 && size > 120 << 10 {
                    assert_eq!(Class::aligned(size, align), None, "{size} at {align}");
                    continue;
                }
                let block = Class::aligned(size, align).unwrap().size();
                assert!(block >= size && block.is_multiple_of(align), "{size} at {align}");
            }
        }
    }
}
