//! What the profiler remembers of a block, in the last 16 bytes of the block itself.
//!
//! At the end, it disturbs no alignment. A program that overruns its block can still change it, so
//! nothing read from here is trusted as an index.

use crate::thread::ThreadNumber;
use core::ptr::NonNull;

pub const TRAILER_SIZE: usize = size_of::<Packed>();
pub const POSITION_BITS: u32 = 20;
/// Births are kept in units of 64 ns, and so wrap after 13 days.
const BIRTH_SHIFT: u32 = 6;
/// The size did not fit, and is in the word before the trailer. With that much slack there is room.
const SIZE_APART: u16 = u16::MAX;

#[repr(C)]
#[derive(Clone, Copy)]
struct Packed {
    /// First, since glibc lets a program get away with overrunning by a word, and no count rests on it.
    birth_and_position: u64,
    site: SiteNumber,
    thread: ThreadNumber,
    slack: u16,
}

/// Numbers the sites of a process, going on from those of the process that forked it.
#[derive(Clone, Copy, PartialEq, Eq, zerocopy::FromBytes)]
#[repr(transparent)]
pub struct SiteNumber(pub u32);

#[derive(Clone, Copy)]
pub struct Trailer {
    pub site: SiteNumber,
    pub thread: ThreadNumber,
    pub size: u64,
    pub birth: Birth,
    /// Where the block stands among the live ones of its site and thread.
    pub position: u32,
}

#[derive(Clone, Copy)]
pub struct Birth(u64);

impl Birth {
    #[inline]
    pub fn at(nanoseconds: u64) -> Self {
        Self(nanoseconds >> BIRTH_SHIFT << POSITION_BITS)
    }

    #[inline]
    pub fn age_ns(self, now: u64) -> u64 {
        Self::at(now).0.wrapping_sub(self.0) >> POSITION_BITS << BIRTH_SHIFT
    }

    pub fn bits(self) -> u64 {
        self.0
    }
}

/// A live block with room for a trailer.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: NonNull<u8>,
    /// The bytes before the trailer.
    room: usize,
}

impl Block {
    /// # Safety
    /// `start` leads to `usable` bytes, which stay allocated while the result is in use.
    #[inline]
    pub unsafe fn new(start: NonNull<u8>, usable: usize) -> Option<Self> {
        Some(Self { start, room: usable.checked_sub(TRAILER_SIZE)? })
    }

    #[inline]
    fn packed(self) -> *mut Packed {
        self.start.as_ptr().wrapping_add(self.room).cast()
    }

    #[inline]
    pub fn write(self, trailer: Trailer) {
        let slack =
            u16::try_from(self.room.saturating_sub(trailer.size as usize)).unwrap_or(SIZE_APART);
        let birth_and_position =
            trailer.birth.0 | u64::from(trailer.position % (1 << POSITION_BITS));
        // SAFETY: both lie in the block, after the bytes that the program asked for.
        unsafe {
            self.packed().write_unaligned(Packed {
                site: trailer.site,
                thread: trailer.thread,
                slack,
                birth_and_position,
            });
            if slack == SIZE_APART {
                self.packed().cast::<u64>().sub(1).write_unaligned(trailer.size);
            }
        }
    }

    #[inline]
    pub fn read(self) -> Trailer {
        // SAFETY: the trailer lies in the block, and any bytes are a valid one.
        let packed = unsafe { self.packed().read_unaligned() };
        let size = if packed.slack == SIZE_APART && self.room >= size_of::<u64>() {
            // SAFETY: as above.
            unsafe { self.packed().cast::<usize>().sub(1).read_unaligned() }.min(self.room)
        } else {
            self.room.saturating_sub(packed.slack.into())
        };
        let position = packed.birth_and_position % (1 << POSITION_BITS);
        let birth = Birth(packed.birth_and_position - position);
        Trailer {
            site: packed.site,
            thread: packed.thread,
            size: size as u64,
            birth,
            position: position as u32,
        }
    }
}
