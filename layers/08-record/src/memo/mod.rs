//! Recognises a stack without walking it.
//!
//! A walk is a chain of dependent loads: return address, rule, next return address. A stack that
//! has been seen before is known by the words that its walk read, and those can all be loaded at
//! once. A [`Recipe`] lists them.
//!
//! Unless the forecast fits, the stack pointer picks a recipe, and the first word that differs the next.
//! The table has no keys, because every answer is checked in full against the stack itself.

mod forecast;
mod recipe;
mod storage;

pub use recipe::Recipe;

use crate::stacks::{is_current, is_unloadable};
use crate::{Column, mix};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};
use forecast::Forecast;
use opnew_format::StackId;
use opnew_unwind::Frame;
use recipe::{Check, Stored, Verdict};

/// After this many recipes a walk is as cheap.
const ATTEMPTS: usize = 12;

/// The latest recipe of each stack, which serves at every depth that the stack occurs at.
static RECIPES: Column<AtomicPtr<Check>> = Column::new();

/// The place in the table where a stack would have been found.
pub struct Vacancy(Option<&'static AtomicPtr<Check>>);

/// The stack, if it is the one that was forecast.
///
/// # Safety
/// `start` is a live frame of the calling thread.
#[inline(always)]
pub unsafe fn foresee(start: Frame) -> Option<StackId> {
    let forecast = Forecast::at(start.sp);
    let guess = forecast.guess()?;
    // SAFETY: the caller's promise.
    let Verdict::Fits { stack, is_unloadable: false } = (unsafe { guess.try_on(start) }) else {
        return None;
    };
    forecast.came_true(guess);
    Some(stack)
}

/// # Safety
/// As for [`foresee`].
#[inline(always)]
pub unsafe fn recall(start: Frame) -> Result<StackId, Vacancy> {
    let table = storage::table();
    // Measured from the thread pointer, the same code is at the same depth in every thread.
    let mut key =
        mix(start.pc as u64, (start.sp.wrapping_sub(opnew_sys::thread::pointer()) as u64) << 20);
    let mut entry = None;
    for _ in 0..ATTEMPTS {
        entry = table.entry(key);
        // SAFETY: entries are null or stored recipes.
        let Some(recipe) = entry.and_then(|entry| unsafe { Stored::at(entry.load(Acquire)) })
        else {
            break;
        };
        // SAFETY: the caller's promise.
        match unsafe { recipe.try_on(start) } {
            Verdict::Differs(word) => key = mix(key, word),
            Verdict::Fits { stack, is_unloadable } if !is_unloadable || is_current(stack) => {
                Forecast::at(start.sp).turned_out(recipe);
                return Ok(stack);
            }
            Verdict::Fits { .. } => break,
        }
    }
    Err(Vacancy(entry))
}

impl Vacancy {
    pub fn fill<const FRAMES: usize>(self, recipe: &Recipe<FRAMES>, stack: StackId) {
        if let Some(entry) = self.0.filter(|_| stack != StackId::NONE) {
            let Some(stored) = store(recipe, stack) else { return };
            entry.store(stored, Release);
        }
        storage::count_entry();
    }
}

fn store<const FRAMES: usize>(recipe: &Recipe<FRAMES>, stack: StackId) -> Option<*mut Check> {
    let latest = RECIPES.reserve(stack.get())?;
    // SAFETY: entries are null or stored recipes.
    let known = unsafe { Stored::at(latest.load(Acquire)) };
    let stored = recipe.store(stack, is_unloadable(stack), known)?.as_ptr();
    latest.store(stored, Release);
    Some(stored)
}
