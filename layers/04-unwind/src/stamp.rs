//! Tells whether the code at an address is still the code that a cache entry was made for.
//!
//! After `dlclose`, another library may be mapped at the same address, with the same `link_map`.
//! Wrapping `dlclose` would miss the calls that glibc and `RTLD_DEEPBIND` plug-ins make, so the
//! evidence is in the module itself: its build id, or else the very bytes that were decoded.

use crate::module::Module;
use core::ops::Range;
use opnew_sys::pages::PAGE;

/// Every build id that is long enough to trust has this many bytes.
const BUILD_ID_PREFIX: usize = 8;

/// A digest of the evidence. Odd if it vouches for a whole module, even if for one call site.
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

    /// The address of `module`'s build id, if [`Stamp::of_build_id`] can use it.
    pub(crate) fn usable_build_id(module: &Module) -> Option<usize> {
        let id = module.build_id();
        let address = id.as_ptr() as usize;
        (id.len() >= BUILD_ID_PREFIX && in_first_page(module.range().start, address))
            .then_some(address)
    }

    /// Of the module that is at `pc` now, supposing that its build id is at `address`.
    #[inline]
    pub(crate) fn of_build_id(pc: usize, address: usize) -> Option<Self> {
        let start = Module::start_of(pc).filter(|&start| in_first_page(start, address))?;
        // SAFETY: the first page of a module holds its headers, and is readable.
        let id = unsafe { (address as *const [u64; 2]).read_unaligned() };
        Some(Self(mix(mix(mix(1, start as u64), id[0]), id[1]) | 1))
    }

    /// Of the frame description entry at `fde`, the common entry that it names, and `more`.
    pub(crate) fn of_tables(module: &Module, fde: usize, more: Range<usize>) -> Option<Self> {
        let entry = |address: usize| {
            let length = module.word(address)? as u32 as usize;
            module.bytes(address..address + 4 + length)
        };
        let common = (fde + 4).checked_sub(module.word(fde)? >> 32)?;
        let more = if more.is_empty() { &[] } else { module.bytes(more)? };
        let digest = [entry(fde)?, entry(common)?, more].into_iter().fold(fde as u64, mix_bytes);
        Some(Self(digest & !1 | 2))
    }
}

impl Module {
    /// Differs between modules, and between builds that are loaded at the same address in turn.
    /// Without a build id it rests on the path and the layout alone.
    pub fn stamp(&self) -> Stamp {
        let range = self.range();
        let layout = [range.start, range.end, self.unwind_index().unwrap_or(0)];
        let layout = layout.into_iter().fold(1, |digest, address| mix(digest, address as u64));
        Stamp([self.build_id(), self.path().to_bytes()].into_iter().fold(layout, mix_bytes) | 1)
    }
}

#[inline]
fn in_first_page(start: usize, address: usize) -> bool {
    address.wrapping_sub(start) <= PAGE - 16
}

/// A bijection in either argument, so that a change in one word always changes the digest.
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
