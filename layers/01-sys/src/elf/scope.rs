//! Which definition a module that came with `dlopen` is bound to, when the global scope has none.

use super::{Module, file_name, find_module, find_with_thread_block};
use core::ffi::CStr;

/// C++ runtimes and unwinders lie no deeper among a plug-in's dependencies.
const DEEPEST: usize = 4;

impl Module {
    /// Looks as the loader would: breadth first, from the library whose `dlopen` brought this one
    /// in. It matters when a process holds two C++ runtimes. Our own definitions do not count.
    pub fn symbol_in_scope(&self, name: &CStr) -> Option<usize> {
        let search = || {
            let root = core::iter::successors(Some(*self), Self::first_dependent).last()?;
            (0..=DEEPEST).find_map(|depth| root.symbol_at_depth(name, depth))
        };
        // The loader's lock keeps another thread from unloading the root meanwhile.
        if self.is_permanent() { search() } else { find_with_thread_block(|_, _| Some(search()))? }
    }

    /// The earliest module that was loaded before this one, and needs it.
    fn first_dependent(&self) -> Option<Self> {
        let asks_for_self = |needed: &CStr| file_name(needed) == self.file_name();
        let answer = |other: Self| match other.is_same(self) {
            true => Some(None),
            false => other.needed().any(asks_for_self).then_some(Some(other)),
        };
        find_module(answer)?
    }

    fn symbol_at_depth(&self, name: &CStr, depth: usize) -> Option<usize> {
        let Some(depth) = depth.checked_sub(1) else {
            return self.symbol(name).filter(|_| !self.is_own());
        };
        self.needed()
            .find_map(|needed| Self::named(file_name(needed))?.symbol_at_depth(name, depth))
    }
}
