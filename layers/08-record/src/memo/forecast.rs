//! Guesses a thread's next stack: the one that came after its last stack before, when the stack
//! pointer had moved just as far.

use super::recipe::{Check, SUCCESSORS, Stored};

// The thread's last recipe. Below its address is a count of wrong guesses, and above it the low
// bits of the stack pointer.
opnew_sys::thread_word!(mod last = "__opnew_last_recipe");

/// One wrong guess in this many is corrected. A guess then settles on the usual successor, and
/// threads seldom write to a recipe that others are reading.
const PATIENCE: usize = size_of::<Check>();
const ADDRESS_BITS: u32 = 48;

#[derive(Clone, Copy)]
pub struct Forecast {
    word: usize,
    /// The present stack pointer, shifted to its place in the word.
    depth: usize,
}

impl Forecast {
    #[inline(always)]
    pub fn at(stack_pointer: usize) -> Self {
        Self { word: last::get(), depth: (stack_pointer / 16) << ADDRESS_BITS }
    }

    #[inline(always)]
    fn last(self) -> Option<Stored> {
        // SAFETY: only `go_on_from` sets the word.
        unsafe { Stored::at((self.word % (1 << ADDRESS_BITS) - self.misses()) as *mut Check) }
    }

    #[inline(always)]
    fn misses(self) -> usize {
        self.word % PATIENCE
    }

    /// Which of the last recipe's successors goes with this move of the stack pointer.
    #[inline(always)]
    fn way(self) -> usize {
        let moved =
            ((self.depth >> ADDRESS_BITS) as u16).wrapping_sub((self.word >> ADDRESS_BITS) as u16);
        (moved.wrapping_mul(0x9e37) >> (u16::BITS - SUCCESSORS.ilog2())).into()
    }

    #[inline(always)]
    pub fn guess(self) -> Option<Stored> {
        Some(self.last()?.successor(self.way()))
    }

    #[inline(always)]
    pub fn came_true(self, recipe: Stored) {
        self.go_on_from(recipe, self.misses());
    }

    #[inline(always)]
    pub fn turned_out(self, recipe: Stored) {
        if let Some(last) =
            self.last().filter(|_| self.misses() == 0 || self.guess() == self.last())
        {
            last.set_successor(self.way(), recipe);
        }
        self.go_on_from(recipe, (self.misses() + 1) % PATIENCE);
    }

    #[inline(always)]
    fn go_on_from(self, recipe: Stored, misses: usize) {
        last::set(self.depth + recipe.as_ptr() as usize + misses);
    }
}
