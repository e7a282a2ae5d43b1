//! The ways in which a program comes to run on opnew, and running a program's cases in each.

use std::path::PathBuf;

use opnew_testkit::{Build, Link, Outcome, Run, Toolchain};

pub fn source(name: &str) -> String {
    format!("tests/allocator/programs/{name}")
}

/// A program made of the cases in the file `name`.
pub fn cases_in(name: &str) -> Build {
    Build::new(source(name)).source(source("cases.c")).flags(["-fno-builtin"])
}

/// How a program is built, and how opnew gets into it.
#[derive(Clone, Copy)]
pub struct Host {
    toolchain: Toolchain,
    link: Option<Link>,
    flags: &'static [&'static str],
    link_flags: &'static [&'static str],
}

impl Host {
    pub const PRELOADED: Self =
        Self { toolchain: Toolchain::Gcc, link: None, flags: &[], link_flags: &[] };
    pub const LINKED: Self = Self { link: Some(Link::Shared), ..Self::PRELOADED };
    pub const ARCHIVE: Self = Self { link: Some(Link::Archive), ..Self::PRELOADED };
    pub const FULLY_STATIC: Self = Self { link: Some(Link::FullyStatic), ..Self::PRELOADED };
    pub const NOT_PIE: Self =
        Self { flags: &["-fno-pie"], link_flags: &["-no-pie"], ..Self::PRELOADED };

    pub const fn libcxx(self) -> Self {
        Self { toolchain: Toolchain::ClangLibcxx, ..self }
    }

    pub const fn static_libstdcxx(self) -> Self {
        Self { link_flags: &["-static-libstdc++", "-static-libgcc"], ..self }
    }

    pub fn compile(self, program: Build) -> PathBuf {
        let program =
            program.toolchain(self.toolchain).flags(self.flags).link_flags(self.link_flags);
        self.link.into_iter().fold(program, Build::link).compile()
    }

    pub fn run(self, program: Build) -> Run {
        let run = Run::new(self.compile(program));
        if self.link.is_some() { run } else { run.preloaded() }
    }

    /// Runs every case on the fast paths, and again with counting on, which shows that opnew served it.
    pub fn passes(self, program: Build) {
        let program = self.run(program);
        every_case_passes(&program);
        for outcome in every_case_passes(&program.env("OPNEW_STATS", "1")) {
            assert!(outcome.stat("allocations") > 0, "{outcome}");
        }
    }
}

/// The outcome of each of the program's cases.
pub fn every_case(program: &Run) -> Vec<Outcome> {
    let names = program.succeeds().stdout;
    assert!(!names.is_empty(), "{program} has no cases");
    names.lines().map(|name| program.clone().arg(name).output()).collect()
}

pub fn every_case_passes(program: &Run) -> Vec<Outcome> {
    let outcomes = every_case(program);
    let failures: Vec<String> =
        outcomes.iter().filter(|case| !case.status.success()).map(Outcome::to_string).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    outcomes
}

/// A module with one test for each named host.
macro_rules! in_hosts {
    ($module:ident, $check:expr, $($name:ident: $host:expr),+ $(,)?) => {
        mod $module {
            use super::*;
            $(#[test]
            fn $name() {
                ($check as fn(Host))($host);
            })+
        }
    };
}

/// A module that makes `check` in each kind of C program.
macro_rules! in_c_hosts {
    ($module:ident, $check:expr $(, $($more:tt)+)?) => {
        $crate::host::in_hosts!($module, $check,
            preloaded: Host::PRELOADED,
            linked: Host::LINKED,
            archive: Host::ARCHIVE,
            fully_static: Host::FULLY_STATIC,
            not_pie: Host::NOT_PIE,
            $($($more)+)?
        );
    };
}

/// A module that makes `check` in each kind of C++ program.
macro_rules! in_cxx_hosts {
    ($module:ident, $check:expr) => {
        $crate::host::in_c_hosts!($module, $check,
            preloaded_libcxx: Host::PRELOADED.libcxx(),
            linked_libcxx: Host::LINKED.libcxx(),
            archive_libcxx: Host::ARCHIVE.libcxx(),
            preloaded_static_libstdcxx: Host::PRELOADED.static_libstdcxx(),
            linked_static_libstdcxx: Host::LINKED.static_libstdcxx(),
            archive_static_libstdcxx: Host::ARCHIVE.static_libstdcxx(),
        );
    };
}

pub(crate) use {in_c_hosts, in_cxx_hosts, in_hosts};

#[test]
fn no_case_passes_without_opnew() {
    Run::new(cases_in("plain.c").compile()).arg("work").exits(1).says("is_from_glibc");
}
