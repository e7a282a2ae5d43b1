//! The options of the production runtime. [`TABLE`] declares each one once: the command makes
//! its flags and help from it, and the library reads its variables through it.
#![no_std]
#![forbid(unsafe_code)]

mod size;

use core::time::Duration;
pub use size::parse_size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub stats: bool,
    pub zero_on_free: bool,
    pub limit: Option<u64>,
    pub purge_delay: Duration,
    pub huge_pages: HugePages,
    pub system_throw: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HugePages {
    /// Where the program has shown that it fills them.
    Auto,
    Always,
    Never,
}

impl Options {
    pub const DEFAULT: Self = Self {
        stats: false,
        zero_on_free: false,
        limit: None,
        purge_delay: Duration::from_millis(500),
        huge_pages: HugePages::Auto,
        system_throw: false,
    };
}

pub struct Declaration {
    pub flag: &'static str,
    pub variable: &'static str,
    /// What the help calls the value. A switch has none; its variable is `1` or `0`.
    pub value_name: Option<&'static str>,
    pub help: &'static str,
    /// Stores the value, or says what was expected.
    pub apply: fn(&mut Options, &str) -> Result<(), &'static str>,
}

pub const TABLE: [Declaration; 6] = [
    Declaration {
        flag: "stats",
        variable: "OPNEW_STATS",
        value_name: None,
        help: "Print counts of allocations, memory and throws when each process exits",
        apply: |options, text| parse_switch(text).map(|on| options.stats = on),
    },
    Declaration {
        flag: "zero-on-free",
        variable: "OPNEW_ZERO_ON_FREE",
        value_name: None,
        help: "Overwrite every block with zeros when it is released",
        apply: |options, text| parse_switch(text).map(|on| options.zero_on_free = on),
    },
    Declaration {
        flag: "limit",
        variable: "OPNEW_LIMIT",
        value_name: Some("SIZE"),
        help: "Fail allocations that would take a process's live blocks past SIZE",
        apply: |options, text| parse_size(text).map(|bytes| options.limit = Some(bytes)),
    },
    Declaration {
        flag: "purge-delay",
        variable: "OPNEW_PURGE_DELAY",
        value_name: Some("MILLISECONDS"),
        help: "How long unused memory is kept before it goes back to the kernel [default: 500]",
        apply: |options, text| {
            let delay: u32 = text.parse().map_err(|_| "expected a whole number of milliseconds")?;
            options.purge_delay = Duration::from_millis(delay.into());
            Ok(())
        },
    },
    Declaration {
        flag: "huge-pages",
        variable: "OPNEW_HUGE_PAGES",
        value_name: Some("auto|always|never"),
        help: "When to use transparent huge pages [default: auto, where they get filled]",
        apply: |options, text| {
            options.huge_pages = match text {
                "auto" => HugePages::Auto,
                "always" => HugePages::Always,
                "never" => HugePages::Never,
                _ => return Err("expected auto, always or never"),
            };
            Ok(())
        },
    },
    Declaration {
        flag: "system-throw",
        variable: "OPNEW_SYSTEM_THROW",
        value_name: None,
        help: "Leave every exception to the system's unwinder",
        apply: |options, text| parse_switch(text).map(|on| options.system_throw = on),
    },
];

fn parse_switch(text: &str) -> Result<bool, &'static str> {
    let is_one_of = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let on = is_one_of(["1", "true", "yes", "on"]);
    if on || is_one_of(["0", "false", "no", "off"]) { Ok(on) } else { Err("expected 1 or 0") }
}
