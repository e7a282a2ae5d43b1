//! Counts of both paths, and of each reason to leave the fast one.

use crate::settings;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use opnew_unwind::Obstacle;

/// Declares an enum whose variants each have a named counter.
macro_rules! counters {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident = $label:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$meaning])* $variant,)*
        }

        impl $name {
            const LABELS: &[&str] = &[$($label),*];

            fn counters() -> &'static [AtomicU64] {
                static COUNTERS: [AtomicU64; $name::LABELS.len()] =
                    [const { AtomicU64::new(0) }; _];
                &COUNTERS
            }

            #[inline(always)]
            pub fn count(self) {
                if settings::is_counting() {
                    core::hint::cold_path();
                    Self::counters()[self as usize].fetch_add(1, Relaxed);
                }
            }

            fn counts() -> impl Iterator<Item = (&'static str, u64)> {
                let values = Self::counters().iter().map(|counter| counter.load(Relaxed));
                Self::LABELS.iter().copied().zip(values)
            }
        }
    };
}

counters! {
    Event {
        FastThrow = "throws_fast",
        FallbackThrow = "throws_fallback",
        /// The unwinding went on, on the fast path, after a frame's destructors had run.
        FastResume = "resumes_fast",
        FallbackResume = "resumes_fallback",
        ReserveUsed = "exceptions_from_reserve",
    }
}

counters! {
    /// Why a throw went to the system unwinder.
    Reason {
        TurnedOff = "fallback_turned_off",
        /// No handler matches. The system unwinder fails too, and the runtime terminates.
        Uncaught = "fallback_uncaught",
        /// The exception would leave a `noexcept` function, or the like.
        Terminate = "fallback_terminate",
        Specification = "fallback_exception_specification",
        /// Another language's exception, or one of a C++ runtime that is not the thrower's.
        Foreign = "fallback_foreign_exception",
        /// Thread cancellation or `pthread_exit`.
        Forced = "fallback_forced_unwind",
        UnknownPersonality = "fallback_unknown_personality",
        SignalFrame = "fallback_signal_frame",
        NoTables = "fallback_no_tables",
        DamagedTables = "fallback_damaged_tables",
        UnusualFrame = "fallback_unusual_frame",
        ShadowStack = "fallback_shadow_stack",
    }
}

impl From<Obstacle> for Reason {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::EndOfStack => Self::Uncaught,
            Obstacle::NoTables => Self::NoTables,
            Obstacle::DamagedTables => Self::DamagedTables,
            Obstacle::SignalFrame => Self::SignalFrame,
            Obstacle::UnusualFrame => Self::UnusualFrame,
        }
    }
}

/// Names and counts for `--stats`.
pub fn statistics() -> impl Iterator<Item = (&'static str, u64)> {
    Event::counts().chain(Reason::counts())
}
