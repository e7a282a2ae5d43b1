//! The checker, as it runs inside the program. It records addresses and leaves words to the command.
//!
//! | when | what looks | what it finds |
//! |---|---|---|
//! | a release | `pairing`, `damage` | wrong, double and invalid deletes; changed signatures |
//! | a slot's reuse | `damage` | writes after free |
//! | `memcpy` and the like | [`range`] | bad ranges |
//! | a fault | `signals::fault` | guard pages; pointers read from released blocks |
//! | exit, or a signal | `inspection` | all remaining damage; leaks |
//!
//! Nothing here calls `malloc`. Collections live in [`Scratch`] pages.
#![no_std]

extern crate alloc;

mod checker;
mod counts;
mod damage;
mod descriptors;
pub mod exec;
mod fail_new;
mod guard;
mod heap;
mod inspection;
mod leaks;
mod memory;
mod next;
mod pairing;
mod proc;
pub mod process;
mod quarantine;
pub mod range;
mod ration;
mod report;
mod scratch;
mod shared;
pub mod signals;
mod site;
mod sleep;
mod stack;
mod thread;
pub mod throws;
mod world;

pub use checker::Checker;
pub use next::Next;
pub use scratch::Scratch;

use opnew_abi::Preload;
use opnew_format::check::{Settings, Totals};
use opnew_sys::{environment, stderr};

pub const PRELOAD: Preload = Preload("libopnew-check.so");

/// Frames of this library on top of a captured stack. They do not count towards the depth.
const OWN_FRAMES: usize = 2;

fn settings() -> &'static Settings {
    static SETTINGS: spin::Lazy<Settings> = spin::Lazy::new(|| {
        let text = environment::variable(Settings::VARIABLE).unwrap_or_default();
        let Some(settings) = text.to_str().ok().and_then(|text| text.parse::<Settings>().ok())
        else {
            stderr::die(format_args!(
                "{}={text:?} was not set by this version of opnew",
                Settings::VARIABLE
            ))
        };
        opnew_record::set_depth(settings.depth.saturating_add(OWN_FRAMES));
        settings
    });
    &SETTINGS
}

fn totals() -> &'static Totals {
    opnew_record::current().root()
}
