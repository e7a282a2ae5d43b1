//! The compilers and C++ runtimes that opnew is tested with.

use std::path::{Path, PathBuf};

use crate::packages;

/// A compiler with a C++ runtime.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
pub enum Toolchain {
    /// GCC with libstdc++.
    #[default]
    Gcc,
    /// Clang with libstdc++.
    Clang,
    /// Clang with libc++ and libc++abi.
    ClangLibcxx,
}

impl Toolchain {
    /// Every compiler and every runtime.
    pub const ALL: [Self; 3] = [Self::Gcc, Self::Clang, Self::ClangLibcxx];
    /// One toolchain for each C++ runtime, which also covers both compilers.
    pub const RUNTIMES: [Self; 2] = [Self::Gcc, Self::ClangLibcxx];

    /// The C++ compiler.
    pub fn cxx(self) -> PathBuf {
        self.driver(Language::Cxx)
    }

    pub(crate) fn driver(self, language: Language) -> PathBuf {
        match (self, language) {
            (Self::Gcc, Language::C) => packages::require(&["gcc"], "gcc"),
            (Self::Gcc, Language::Cxx) => packages::require(&["g++"], "g++"),
            (_, Language::C) => packages::require(&["clang-19", "clang"], "clang-19"),
            (_, Language::Cxx) => packages::require(&["clang++-19", "clang++"], "clang-19"),
        }
    }

    pub(crate) fn runtime_flag(self, language: Language) -> Option<&'static str> {
        (self == Self::ClangLibcxx && language == Language::Cxx).then_some("-stdlib=libc++")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    C,
    Cxx,
}

impl Language {
    pub(crate) fn of(source: &Path) -> Self {
        match source.extension().and_then(|extension| extension.to_str()) {
            Some("c" | "s" | "S") => Self::C,
            _ => Self::Cxx,
        }
    }

    pub(crate) fn standard(self) -> &'static str {
        match self {
            Self::C => "-std=gnu17",
            Self::Cxx => "-std=c++17",
        }
    }
}
