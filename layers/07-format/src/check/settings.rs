//! The checker's settings, which travel in one environment variable as `name=value,...`.

use core::fmt;
use core::str::FromStr;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub guard: Guard,
    /// Guard only this stack's blocks, and leave no slack between them and the guard page.
    pub guard_site: Option<Site>,
    /// Make every released block fault, however many the program goes through.
    pub guard_all: bool,
    /// The bytes of released blocks that are held back from reuse.
    pub quarantine: usize,
    /// The frames kept of each stack.
    pub depth: usize,
    /// Check the programs that this one starts, too. A forked copy of it is always checked.
    pub children: bool,
    pub leaks: bool,
    /// List the blocks that are still reachable, too.
    pub list_reachable: bool,
    /// The signal that sets off a leak scan in a running process, or zero.
    pub leak_signal: i32,
    /// Stop after each new finding: with `SIGTRAP` under a debugger, else with `SIGSTOP`.
    pub stop: bool,
    pub fail_new: FailNew,
}

/// The side of a block that its guard page is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Off,
    After,
    Before,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailNew {
    Never,
    /// Fail nothing, and write the first call from each stack.
    List,
    /// Fail this call, counting from 1.
    Nth(u64),
    /// Fail the first call from this stack.
    At(Site),
}

/// A hash of a stack that is the same in every run of the same binaries at the same depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Site(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadSetting;

impl Settings {
    pub const VARIABLE: &str = "OPNEW_CHECK";

    pub const DEFAULT: Self = Self {
        guard: Guard::Off,
        guard_site: None,
        guard_all: false,
        quarantine: 4 << 20,
        depth: 16,
        children: true,
        leaks: true,
        list_reachable: false,
        // SIGRTMAX - 2: programs take real-time signals from the low end, and Valgrind the last.
        leak_signal: 62,
        stop: false,
        fail_new: FailNew::Never,
    };

    fn set(&mut self, name: &str, value: &str) -> Result<(), BadSetting> {
        fn parse<T: FromStr>(value: &str) -> Result<T, BadSetting> {
            value.parse().map_err(|_| BadSetting)
        }
        match (name, value) {
            ("guard", "after") => self.guard = Guard::After,
            ("guard", "before") => self.guard = Guard::Before,
            ("guard_site", _) => self.guard_site = Some(parse(value)?),
            ("guard_all", _) => self.guard_all = parse(value)?,
            ("quarantine", _) => self.quarantine = parse(value)?,
            ("depth", _) => self.depth = parse(value)?,
            ("children", _) => self.children = parse(value)?,
            ("leaks", _) => self.leaks = parse(value)?,
            ("list_reachable", _) => self.list_reachable = parse(value)?,
            ("leak_signal", _) => self.leak_signal = parse(value)?,
            ("stop", _) => self.stop = parse(value)?,
            ("fail_new", "list") => self.fail_new = FailNew::List,
            ("fail_new", _) => self.fail_new = FailNew::Nth(parse(value)?),
            ("fail_site", _) => self.fail_new = FailNew::At(parse(value)?),
            _ => return Err(BadSetting),
        }
        Ok(())
    }
}

impl FromStr for Settings {
    type Err = BadSetting;

    fn from_str(text: &str) -> Result<Self, BadSetting> {
        let mut settings = Self::DEFAULT;
        for pair in text.split_terminator(',') {
            let (name, value) = pair.split_once('=').ok_or(BadSetting)?;
            settings.set(name, value)?;
        }
        Ok(settings)
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            guard,
            guard_site,
            guard_all,
            quarantine,
            depth,
            children,
            leaks,
            list_reachable,
            leak_signal,
            stop,
            fail_new,
        } = self;
        write!(out, "guard_all={guard_all},quarantine={quarantine},depth={depth},leaks={leaks},")?;
        write!(out, "children={children},")?;
        write!(out, "list_reachable={list_reachable},leak_signal={leak_signal},stop={stop}")?;
        match guard {
            Guard::Off => {}
            Guard::After => out.write_str(",guard=after")?,
            Guard::Before => out.write_str(",guard=before")?,
        }
        if let Some(site) = guard_site {
            write!(out, ",guard_site={site}")?;
        }
        match fail_new {
            FailNew::Never => Ok(()),
            FailNew::List => out.write_str(",fail_new=list"),
            FailNew::Nth(ordinal) => write!(out, ",fail_new={ordinal}"),
            FailNew::At(site) => write!(out, ",fail_site={site}"),
        }
    }
}

impl FromStr for Site {
    type Err = core::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::string::ToString;

    use super::*;

    #[test]
    fn settings_survive_the_variable() {
        for fail_new in
            [FailNew::Never, FailNew::List, FailNew::Nth(7), FailNew::At(Site(u64::MAX))]
        {
            let settings = Settings {
                guard: Guard::Before,
                guard_site: Some(Site(0xabc)),
                guard_all: true,
                quarantine: 1,
                depth: 3,
                children: false,
                leaks: false,
                list_reachable: true,
                leak_signal: 12,
                stop: true,
                fail_new,
            };
            assert_eq!(settings.to_string().parse(), Ok(settings));
        }
    }

    #[test]
    fn unknown_settings_are_refused() {
        assert_eq!("".parse(), Ok(Settings::DEFAULT));
        assert_eq!("guard=sideways".parse::<Settings>(), Err(BadSetting));
    }
}
