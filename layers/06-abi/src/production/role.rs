//! What this copy of opnew does in this process, settled at its first call.

use super::modes::Modes;
use super::report;
use crate::foreign::handles;
use crate::host::Host;
use crate::replacements;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use opnew_options::{Options, TABLE};
use opnew_sys::elf::Module;
use opnew_sys::{environment, stderr};
use opnew_throw::Settings;

#[derive(Clone, Copy)]
pub enum Role {
    Plain,
    /// An option needs to see every block, so the gates stay closed.
    Modes(&'static Modes),
    Guest(&'static Host),
}

const UNSETTLED: usize = 0;
const PLAIN: usize = 1;
const MODES: usize = 2;

/// One of the above, or the address of the host.
static ROLE: AtomicUsize = AtomicUsize::new(UNSETTLED);
static MODES_IN_FORCE: Modes = Modes::new();

#[inline]
pub fn role() -> Role {
    match ROLE.load(Acquire) {
        PLAIN => Role::Plain,
        UNSETTLED => settle(),
        MODES => Role::Modes(&MODES_IN_FORCE),
        // SAFETY: `settle` stored a host, which is never unloaded.
        host => Role::Guest(unsafe { &*(host as *const Host) }),
    }
}

#[cold]
fn settle() -> Role {
    // What follows calls libc, which the program may have wrapped in code that allocates.
    if ROLE.compare_exchange(UNSETTLED, PLAIN, Relaxed, Relaxed).is_err() {
        return role();
    }
    if let Some(host) = Host::find() {
        ROLE.store(core::ptr::from_ref(host) as usize, Release);
        // Throws go on to any other host too, which counts or records them.
        let is_only_copy =
            host.is_incumbent() && Module::own().is_some_and(|own| own.is_permanent());
        let options = is_only_copy.then(options_from_environment);
        if options.is_some_and(|asked| asked.stats || asked.zero_on_free || asked.limit.is_some()) {
            stderr::write(format_args!(
                "opnew: the options have no effect, as the program keeps its own allocator\n"
            ));
        }
        let fast = options.is_some_and(|options| !options.system_throw);
        opnew_throw::configure(Settings { fast, count: false, owns_free: || false });
        host.join();
        return role();
    }
    let options = options_from_environment();
    opnew_heap::configure(&options);
    opnew_sys::residency::is_service();
    opnew_throw::configure(Settings {
        fast: !options.system_throw,
        count: options.stats,
        owns_free: crate::owns_free,
    });
    if MODES_IN_FORCE.configure(&options) {
        ROLE.store(MODES, Release);
        if options.stats {
            report::prepare();
        } else if options.limit.is_none() && !replacements::any() {
            opnew_heap::Gate::Tool.open();
        }
    } else {
        replacements::open_gates();
    }
    // The archive cannot stand in front of `dlopen`, as a static link would lose the real one.
    if Module::own().is_some_and(|own| own.symbol(Host::SYMBOL).is_none()) {
        handles::protect_blocks();
    }
    role()
}

/// A bad value stops the program: running without a limit or wiping that was asked for is worse.
fn options_from_environment() -> Options {
    let mut options = Options::DEFAULT;
    for option in &TABLE {
        let Some(value) = environment::variable(option.variable) else { continue };
        let text = value.to_str().unwrap_or("?").trim_ascii();
        if !text.is_empty()
            && let Err(expected) = (option.apply)(&mut options, text)
        {
            stderr::write(format_args!("opnew: {}={text}: {expected}\n", option.variable));
            // SAFETY: `_exit` has no preconditions.
            unsafe { libc::_exit(2) };
        }
    }
    options
}

pub fn modes() -> &'static Modes {
    &MODES_IN_FORCE
}
