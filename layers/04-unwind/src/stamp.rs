//! Tells whether the code at an address is still the code that a cache entry was made for.
//!
//! After `dlclose`, another library may be mapped at the same address, with the same `link_map`.
//! Wrapping `dlclose` would miss the calls that glibc and `RTLD_DEEPBIND` plug-ins make, so the
//! evidence is in the module itself: its build id, or else the very bytes that were decoded.

use core::ops::Range;
use opnew_sys::elf::Module;
use opnew_sys::pages::PAGE;

const SHORTEST_BUILD_ID: usize = 8;
/// This many bytes are digested. What follows a shorter id in its module never changes either.
const LONGEST_BUILD_ID: usize = 32;
const LAST_OFFSET: usize = PAGE - LONGEST_BUILD_ID;

/// A digest of the evidence, and where the evidence lies in its module. Odd if it vouches for a
/// whole module: then 52 bits are digest. Even if for one call site: then 32 are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Stamp(u64);

impl Stamp {
    /// Of what can never be unloaded.
    pub const PERMANENT: Self = Self(0);

    pub const fn get(self) -> u64 {
        self.0
    }

    pub const fn from_raw(raw: u64) -> Self {
        Self(raw)
    }

    #[inline]
    pub(crate) fn covers_module(self) -> bool {
        self.0 & 1 == 1
    }

    /// For what was decoded from the entry at `fde` and from `more`, in a module that can be unloaded.
    pub(crate) fn of_site(module: &Module, fde: Option<usize>, more: Range<usize>) -> Option<Self> {
        let (start, id) = (module.range().start, module.build_id());
        let offset = id.as_ptr().addr().wrapping_sub(start);
        let has_usual_length = (SHORTEST_BUILD_ID..=LONGEST_BUILD_ID).contains(&id.len());
        if has_usual_length && offset <= LAST_OFFSET && offset.is_multiple_of(2) {
            return Some(Self::of_build_id(start, offset));
        }
        Self::of_tables(module, fde?, more)
    }

    /// Whether the code at `pc` has this stamp now. `more` is as for [`Stamp::of_site`].
    #[inline(always)]
    pub(crate) fn is_current(self, pc: usize, more: impl FnOnce() -> Range<usize>) -> bool {
        let now = if self.covers_module() {
            Module::start_of(pc - 1).map(|start| Self::of_build_id(start, self.0 as usize & 0xffe))
        } else {
            let of = |module: Module| {
                Self::of_tables(
                    &module,
                    module.unwind_index()?.wrapping_add(self.0 as i32 as usize),
                    more(),
                )
            };
            Module::containing(pc - 1).and_then(of)
        };
        now == Some(self)
    }

    #[inline(always)]
    fn of_build_id(start: usize, offset: usize) -> Self {
        let address = start + offset.min(LAST_OFFSET);
        // SAFETY: the first page of a module holds its headers, and is readable.
        let id = unsafe { (address as *const [u64; LONGEST_BUILD_ID / 8]).read_unaligned() };
        Self(id.into_iter().fold(mix(1, start as u64), mix) << 12 | offset as u64 | 1)
    }

    /// Of the frame description entry at `fde`, the common entry that it names, and `more`.
    fn of_tables(module: &Module, fde: usize, more: Range<usize>) -> Option<Self> {
        let segment = module.readable_segment(fde)?;
        let from = |address: usize| segment.get(address.checked_sub(segment.as_ptr().addr())?..);
        let number = |address| Some(u32::from_le_bytes(*from(address)?.first_chunk()?) as usize);
        let entry = |address| from(address)?.get(..4 + number(address)?);
        let common = (fde + 4).checked_sub(number(fde + 4)?)?;
        let nearby = from(more.start).and_then(|rest| rest.get(..more.len()));
        let more = if more.is_empty() { &[] } else { nearby.or_else(|| module.bytes(more))? };
        // Three digests that do not wait for each other.
        let digests = [entry(fde)?, entry(common)?, more].map(|bytes| mix_bytes(1, bytes));
        let digest = digests.into_iter().fold(fde as u64, mix);
        let place = i32::try_from(fde.wrapping_sub(module.unwind_index()?) as isize).ok();
        Some(Self(
            digest << 32 | u64::from(place.filter(|place| place % 2 == 0 && *place != 0)? as u32),
        ))
    }

    /// Differs between modules, and between builds that are loaded at the same address in turn.
    /// Without a build id it rests on the path and the layout alone.
    pub fn of_module(module: &Module) -> Self {
        let range = module.range();
        let layout = [range.start, range.end, module.unwind_index().unwrap_or(0)];
        let layout = layout.into_iter().fold(1, |digest, address| mix(digest, address as u64));
        Self([module.build_id(), module.name.to_bytes()].into_iter().fold(layout, mix_bytes) | 1)
    }
}

#[inline]
fn mix(digest: u64, word: u64) -> u64 {
    let product = (digest ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}

fn mix_bytes(digest: u64, bytes: &[u8]) -> u64 {
    let (words, tail) = bytes.as_chunks();
    let tail = tail.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    mix(words.iter().fold(digest, |digest, word| mix(digest, u64::from_le_bytes(*word))), tail)
}
