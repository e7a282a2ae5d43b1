//! What the runtime chooses once, before its first allocation.

use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use core::time::Duration;
use opnew_options::{HugePages, Options};

static PURGE_DELAY_MS: AtomicU64 = AtomicU64::new(Options::DEFAULT.purge_delay.as_millis() as u64);
static HUGE_PAGES: AtomicU8 = AtomicU8::new(Options::DEFAULT.huge_pages as u8);
static OPEN_GATES: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// A way into the calling thread's cache that takes no call. While a gate is closed, every pop
/// and push through it fails. That is how a mode sees every block with no test on the fast path.
#[derive(Clone, Copy)]
pub enum Gate {
    /// For the `malloc` family, Rust and the C++ header.
    Main,
    /// For `operator new` and `delete`, which must call a program's replacements if it has any.
    Operators,
    /// For a mode that need not see every block: sampling, or wiping alone.
    Tool,
}

impl Gate {
    /// Opens the gate for every thread that gets its cache from now on.
    pub fn open(self) {
        OPEN_GATES[self as usize].store(true, Relaxed);
    }

    pub(crate) fn is_open(self) -> bool {
        OPEN_GATES[self as usize].load(Relaxed)
    }
}

pub fn configure(options: &Options) {
    PURGE_DELAY_MS.store(options.purge_delay.as_millis() as u64, Relaxed);
    HUGE_PAGES.store(options.huge_pages as u8, Relaxed);
}

pub fn purge_delay() -> Duration {
    Duration::from_millis(PURGE_DELAY_MS.load(Relaxed))
}

pub fn huge_pages() -> HugePages {
    [HugePages::Auto, HugePages::Always, HugePages::Never][usize::from(HUGE_PAGES.load(Relaxed))]
}
