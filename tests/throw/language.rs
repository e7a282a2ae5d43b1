//! Handwritten cases, on each compiler and runtime.

use crate::compare::{agree, build, cases_agree_preloaded, source};
use opnew_testkit::{Build, Run, Toolchain};

/// The compilers warn of clauses that these programs have on purpose.
pub fn language(toolchain: Toolchain) -> Build {
    let allowed = (toolchain == Toolchain::Gcc).then_some("-Wno-catch-value");
    build("language.cpp", toolchain).flags(["-O2"]).flags(allowed)
}

pub fn fallbacks(toolchain: Toolchain) -> Build {
    let cleanup = Build::new(source("c_cleanup.c")).flags(["-fexceptions"]).shared().compile();
    build("fallbacks.cpp", toolchain)
        .flags(["-std=gnu++14", "-Wno-deprecated"])
        .link_flags([cleanup])
}

#[test]
fn every_kind_of_throw_and_catch_is_fast() {
    for toolchain in Toolchain::ALL {
        cases_agree_preloaded(&language(toolchain));
    }
}

#[test]
fn memory_is_released_when_a_constructor_throws() {
    for toolchain in Toolchain::ALL {
        let program = build("construction.cpp", toolchain);
        cases_agree_preloaded(&program);
        let run = Run::new(program.compile()).preloaded();
        let log = run.arg("arrays_are_rolled_back_and_released").succeeds().stdout;
        assert_eq!(log.matches("of the same block").count(), 6, "{log}");
    }
}

#[test]
fn objects_travel_between_threads_without_copies() {
    for toolchain in Toolchain::RUNTIMES {
        let program = build("transport.cpp", toolchain);
        cases_agree_preloaded(&program);
        let log = Run::new(program.compile()).preloaded().arg("async").succeeds().stdout;
        assert_eq!(log, "in place 1\nbuilt 1, moved 0, destroyed 1\n");
    }
}

#[test]
fn the_rest_goes_to_the_system_unwinder_for_its_own_reason() {
    for toolchain in Toolchain::ALL {
        cases_agree_preloaded(&fallbacks(toolchain));
    }
}

#[test]
fn array_helpers_do_what_the_runtimes_do() {
    for toolchain in Toolchain::RUNTIMES {
        let program = build("arrays.cpp", toolchain);
        cases_agree_preloaded(&program);
        let run = Run::new(program.compile()).preloaded().env("LD_DEBUG", "bindings");
        let bindings = run.env("LD_BIND_NOW", "1").succeeds().stderr;
        let is_ours = |line: &&str| {
            line.contains("arrays [0] to")
                && line.contains("libopnew.so [0]: normal symbol `__cxa_vec_")
        };
        assert_eq!(bindings.lines().filter(is_ours).count(), 10);
    }
}

#[test]
fn one_option_turns_the_fast_path_off() {
    let program = language(Toolchain::Gcc).compile();
    let ours = Run::under(["run", "--system-throw"], &program).arg("nested_exceptions");
    let outcome = agree(&Run::new(&program).arg("nested_exceptions"), &ours);
    let counters = ["throws_fast", "resumes_fast", "throws_fallback", "fallback_turned_off"];
    assert_eq!(counters.map(|name| outcome.stat(name)), [0, 0, 3, 3]);
}

#[test]
fn rust_panics_unwind_as_before() {
    let text = r#"
        struct Guard;
        impl Drop for Guard { fn drop(&mut self) { println!("dropped") } }
        fn main() {
            let outcome = std::panic::catch_unwind(|| { let _guard = Guard; panic!() });
            println!("{}", outcome.is_err());
        }"#;
    let folder = opnew_testkit::scratch();
    let program = folder.path().join("panics");
    Run::new("rustc").args(["-", "-o"]).arg(&program).stdin(text).succeeds();
    let outcome = crate::compare::agrees_preloaded(&Run::new(program));
    assert_eq!(outcome.stdout, "dropped\ntrue\n");
    assert_eq!(outcome.stat("fallback_foreign_exception"), 1);
}
