//! Compiles C and C++ test programs, with every warning an error.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::paths::{built, profile_dir, repo};
use crate::toolchain::{Language, Toolchain};
use crate::{Run, cache};

const COMPILE_LIMIT: Duration = Duration::from_secs(600);
const ARCHIVE_FLAGS: &str = include_str!("../../packaging/archive-flags.txt");
const DEFAULT_FLAGS: [&str; 6] = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"];

/// How a program is linked with opnew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// `-lopnew`, found at run time through the program's run path.
    Shared,
    /// `libopnew.a` in a program that is otherwise linked dynamically.
    Archive,
    /// `libopnew.a` and `-static`.
    FullyStatic,
}

/// A program or shared library to compile. Objects and executables are cached by content.
#[derive(Clone, Debug)]
#[must_use]
pub struct Build {
    sources: Vec<PathBuf>,
    toolchain: Toolchain,
    flags: Vec<OsString>,
    link_flags: Vec<OsString>,
    shared: bool,
}

impl Build {
    /// Starts from a file of the checkout; the extension tells C from C++.
    pub fn new(source: impl AsRef<Path>) -> Self {
        Self {
            sources: vec![repo(source)],
            toolchain: Toolchain::default(),
            flags: Vec::new(),
            link_flags: Vec::new(),
            shared: false,
        }
    }

    /// Starts from generated text, stored as the file `name`.
    pub fn from_text(name: &str, text: &str) -> Self {
        Self::new(cache::made(name, text, |source| {
            fs::write(source, text).expect("the cache is writable");
            Vec::new()
        }))
    }

    /// Adds a translation unit.
    pub fn source(mut self, source: impl AsRef<Path>) -> Self {
        self.sources.push(repo(source));
        self
    }

    /// Chooses the compiler and the C++ runtime.
    pub fn toolchain(mut self, toolchain: Toolchain) -> Self {
        self.toolchain = toolchain;
        self
    }

    /// Flags for compiling and linking. They follow `-std=c++17 -O1 -g`, and so override those.
    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Flags and files for linking alone, placed after the objects.
    pub fn link_flags(mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.link_flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Makes a shared library.
    pub fn shared(mut self) -> Self {
        self.shared = true;
        self.flags(["-fPIC"]).link_flags(["-shared"])
    }

    /// Links with the opnew that Cargo built.
    pub fn link(self, link: Link) -> Self {
        match link {
            Link::Shared => {
                let dir = profile_dir().display().to_string();
                self.link_flags(["-L", &dir, "-Xlinker", "-rpath", "-Xlinker", &dir]).link_flags([
                    "-Wl,--push-state,--no-as-needed",
                    "-lopnew",
                    "-Wl,--pop-state",
                ])
            }
            Link::Archive => {
                self.link_flags(ARCHIVE_FLAGS.split_whitespace()).link_flags([built("libopnew.a")])
            }
            Link::FullyStatic => self.link_flags(["-static"]).link(Link::Archive),
        }
    }

    /// Compiles and links. The result is shared between tests: copy it before changing it.
    pub fn compile(&self) -> PathBuf {
        let objects: Vec<PathBuf> = self.sources.iter().map(|source| self.object(source)).collect();
        let language = self.sources.iter().map(|source| Language::of(source)).max();
        let linker = self
            .driver(language.expect("a build has a source"))
            .args(&objects)
            .args(&self.link_flags);
        let name = if self.shared {
            format!("lib{}.so", stem(&self.sources[0]))
        } else {
            stem(&self.sources[0])
        };
        cache::made(&name, linker.to_string(), |product| {
            linker.clone().arg("-o").arg(product).succeeds();
            let linked_files =
                self.link_flags.iter().map(PathBuf::from).filter(|path| path.is_file());
            objects.iter().cloned().chain(linked_files).collect()
        })
    }

    fn object(&self, source: &Path) -> PathBuf {
        let compiler =
            self.driver(Language::of(source)).arg("-I").arg(repo("include")).arg("-c").arg(source);
        cache::made(&format!("{}.o", stem(source)), compiler.to_string(), |product| {
            let rule = product.with_extension("d");
            compiler
                .clone()
                .args(["-MMD", "-MT", "object", "-MF"])
                .arg(&rule)
                .arg("-o")
                .arg(product)
                .succeeds();
            let mut inputs = prerequisites(&fs::read_to_string(rule).unwrap_or_default());
            inputs.push(source.to_owned());
            inputs
        })
    }

    fn driver(&self, language: Language) -> Run {
        Run::new(self.toolchain.driver(language))
            .limit(COMPILE_LIMIT)
            .arg(language.standard())
            .args(self.toolchain.runtime_flag(language))
            .args(DEFAULT_FLAGS)
            // One list of flags serves both steps, and Clang would object to those that a step ignores.
            .args((self.toolchain != Toolchain::Gcc).then_some("-Qunused-arguments"))
            .args(&self.flags)
    }
}

fn stem(source: &Path) -> String {
    source.file_stem().expect("a source has a name").to_string_lossy().into_owned()
}

/// The files that a Make rule, as `-MMD` writes it, depends on.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let words = rule.replace("\\\n", " ").replace("\\ ", "\0");
    words.split_whitespace().skip(1).map(|word| word.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_header_rebuilds_the_program() {
        let dir = crate::scratch();
        let source = dir.path().join("main.c");
        fs::write(&source, "#include \"exit status.h\"\nint main(void) { return STATUS; }\n")
            .unwrap();
        for status in [3, 4] {
            fs::write(dir.path().join("exit status.h"), format!("#define STATUS {status}\n"))
                .unwrap();
            Run::new(Build::new(&source).compile()).exits(status);
        }
    }

    #[test]
    fn each_toolchain_uses_its_own_runtime() {
        let text = "#include <new>\nint main() {\n#ifdef _LIBCPP_VERSION\nreturn 1;\n#endif\n}\n";
        for toolchain in Toolchain::ALL {
            let program = Build::from_text("runtime.cpp", text).toolchain(toolchain).compile();
            Run::new(program).exits((toolchain == Toolchain::ClangLibcxx).into());
        }
    }
}
