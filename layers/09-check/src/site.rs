//! Names a stack in a way that holds from one run to the next.

use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use opnew_format::StackId;
use opnew_format::check::Site;
use opnew_record::{Column, mix};
use opnew_sys::elf::Module;

/// The return addresses of a stack that are not the checker's, innermost first.
pub fn foreign_frames(stack: StackId) -> impl Iterator<Item = usize> {
    let own = Module::containing(of as fn(_) -> _ as usize).map_or(0..0, |module| module.range());
    opnew_record::frames(stack).filter(move |address| !own.contains(address))
}

/// Generated code has no lasting address, and counts as zero.
pub fn of(stack: StackId) -> Site {
    let offset = |address| Module::containing(address).map_or(0, |module| address - module.bias);
    Site(foreign_frames(stack).fold(0, |hash, address| mix(hash, offset(address) as u64)))
}

/// Remembers which stacks are one chosen site.
pub struct Matcher(Column<AtomicU8>);

impl Matcher {
    const YES: u8 = 1;
    const NO: u8 = 2;

    pub const fn new() -> Self {
        Self(Column::new())
    }

    /// `site` is the same in every call.
    pub fn matches(&self, stack: StackId, site: Site) -> bool {
        let Some(answer) = self.0.reserve(stack.get()) else { return of(stack) == site };
        if answer.load(Relaxed) == 0 {
            answer.store(if of(stack) == site { Self::YES } else { Self::NO }, Relaxed);
        }
        answer.load(Relaxed) == Self::YES
    }
}
