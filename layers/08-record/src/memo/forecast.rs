//! Guesses a thread's next stack: the one that came after its last stack before.
//!
//! The guess is fetched from memory while the program runs on, and spares the search when it fits.

use super::recipe::{Check, Stored};

// The thread's last recipe, with a count of its wrong guesses in the low bits.
opnew_sys::thread_word!(mod last = "__opnew_last_recipe");

/// One wrong guess in this many is corrected. A guess then settles on the usual successor, and
/// threads seldom write to a recipe that others are reading.
const PATIENCE: usize = size_of::<Check>();

#[derive(Clone, Copy)]
pub struct Forecast(usize);

impl Forecast {
    #[inline(always)]
    pub fn current() -> Self {
        Self(last::get())
    }

    #[inline(always)]
    fn last(self) -> Option<Stored> {
        // SAFETY: only `go_on_from` sets the word.
        unsafe { Stored::at((self.0 - self.misses()) as *mut Check) }
    }

    #[inline(always)]
    fn misses(self) -> usize {
        self.0 % PATIENCE
    }

    #[inline(always)]
    pub fn guess(self) -> Option<Stored> {
        self.last()?.successor()
    }

    #[inline(always)]
    pub fn came_true(self, recipe: Stored) {
        go_on_from(recipe, self.misses());
    }

    #[inline(always)]
    pub fn turned_out(self, recipe: Stored) {
        if let Some(last) = self.last().filter(|_| self.misses() == 0 || self.guess().is_none()) {
            last.set_successor(recipe);
        }
        go_on_from(recipe, (self.misses() + 1) % PATIENCE);
    }
}

#[inline(always)]
fn go_on_from(recipe: Stored, misses: usize) {
    last::set(recipe.as_ptr() as usize + misses);
    recipe.prefetch_successor();
}
