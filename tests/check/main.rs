//! What the checker finds in a process, and what it leaves alone.

mod checked;
mod corpus;
mod correct;
mod endings;
mod guard;
mod linked;
mod mistakes;

use std::path::PathBuf;

use opnew_testkit::{Build, Toolchain};

/// The program at -O0 and -O2 from both compilers, with libc++ in one.
fn variants(program: fn() -> Build) -> Vec<PathBuf> {
    let settings = [
        (Toolchain::Gcc, "-O0"),
        (Toolchain::Gcc, "-O2"),
        (Toolchain::ClangLibcxx, "-O0"),
        (Toolchain::Clang, "-O2"),
    ];
    settings
        .map(|(toolchain, level)| program().toolchain(toolchain).flags([level]).compile())
        .into()
}
