//! Random programs log the same events with and without opnew. `THROW_SEEDS=100..200` tries others.

use crate::compare::{agrees_preloaded, assert_all_fast, source};
use crate::generator;
use opnew_testkit::{Build, Run, Toolchain, repo};
use std::ops::Range;

fn seeds() -> Range<u64> {
    let text = std::env::var("THROW_SEEDS").unwrap_or("0..2".into());
    let bounds =
        text.split_once("..").and_then(|(start, end)| start.parse().ok().zip(end.parse().ok()));
    let (start, end) = bounds.expect("THROW_SEEDS reads like 100..200");
    start..end
}

fn logs_agree(toolchain: Toolchain, level: &str) {
    for seed in seeds() {
        let [executable, library, plugin] = generator::program(seed);
        // Bases are ambiguous, and clauses hide each other, on purpose.
        let module = |name, text: &str| {
            let flags = [level, "-g0", "-w", "-I"];
            Build::from_text(name, text).toolchain(toolchain).flags(flags).flags([repo(source(""))])
        };
        let build_id = ["-Wl,--build-id", "-Wl,--build-id=none"][seed as usize % 2];
        let plugin = module("plugin.cpp", &plugin).shared().link_flags([build_id]).compile();
        let program = module("executable.cpp", &executable)
            .source(source("generated_main.cpp"))
            .link_flags(["-rdynamic", "-Wl,--no-as-needed"])
            .link_flags([module("library.cpp", &library).shared().compile()]);

        let outcome = agrees_preloaded(&Run::new(program.compile()).arg(plugin));
        assert_all_fast(&outcome);
        let throws = outcome.stat("throws_fast").to_string();
        assert_eq!(outcome.stdout.lines().last(), Some(&*throws), "seed {seed}");
        assert!(
            outcome.stat("resumes_fast") > 0 && outcome.stdout.contains("catch"),
            "seed {seed}"
        );
    }
}

macro_rules! at_both_levels {
    ($($name:ident: $toolchain:expr),*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn unoptimized() {
                logs_agree($toolchain, "-O0");
            }

            #[test]
            fn optimized() {
                logs_agree($toolchain, "-O2");
            }
        }
    )*};
}

at_both_levels!(gcc: Toolchain::Gcc, clang: Toolchain::Clang, libcxx: Toolchain::ClangLibcxx);
