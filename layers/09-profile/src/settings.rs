//! What the command asked for.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU64};
use opnew_abi::Replacements;
use opnew_format::{profile, trace};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Mode {
    Profile = 1,
    Trace = 2,
}

static MODE: AtomicU8 = AtomicU8::new(0);
pub static SAMPLE_INTERVAL: Setting = Setting::new(profile::SAMPLE_VARIABLE);
pub static CLOCK_RATE: Setting = Setting::new(profile::CLOCK_VARIABLE);
pub static LISTENER: Setting = Setting::new(trace::LISTENER_VARIABLE);
pub static MIN_SIZE: Setting = Setting::new(trace::MIN_SIZE_VARIABLE);
static DEPTH: Setting = Setting::new(profile::DEPTH_VARIABLE);

/// Reads the settings on first use, which may come before any constructor has run.
#[inline(always)]
pub fn mode() -> Mode {
    match MODE.load(Acquire) {
        1 => Mode::Profile,
        2 => Mode::Trace,
        _ => load(),
    }
}

#[cold]
fn load() -> Mode {
    for setting in [&SAMPLE_INTERVAL, &CLOCK_RATE, &LISTENER, &MIN_SIZE, &DEPTH] {
        let text = opnew_sys::environment::variable(setting.variable)
            .and_then(|value| value.to_str().ok());
        setting.value.store(text.and_then(|text| text.parse().ok()).unwrap_or(0), Relaxed);
    }
    if DEPTH.get() > 0 {
        opnew_record::set_depth(DEPTH.get() as usize + OWN_FRAMES);
    }
    let mode = if LISTENER.get() == 0 { Mode::Profile } else { Mode::Trace };
    // A block from the gate passes by the program's own operators and `malloc`.
    let Replacements { operators_new, operators_delete, malloc } = opnew_abi::replacements();
    if SAMPLE_INTERVAL.get() > 0
        && mode == Mode::Profile
        && !(operators_new || operators_delete || malloc)
    {
        opnew_heap::Gate::Tool.open();
    }
    MODE.store(mode as u8, Release);
    mode
}

/// The innermost calls of every stack are this library's, and no report shows them.
pub const OWN_FRAMES: usize = 3;

/// A number from the environment, or 0.
pub struct Setting {
    variable: &'static str,
    value: AtomicU64,
}

impl Setting {
    const fn new(variable: &'static str) -> Self {
        Self { variable, value: AtomicU64::new(0) }
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }
}
