//! Every way to get opnew into a program, and to link the C++ runtime.

use crate::compare::{
    agree, agrees_preloaded, assert_all_fast, build, cases_agree, cases_agree_preloaded, counted,
};
use crate::language::{fallbacks, language};
use opnew_testkit::{Build, Link, Run, Toolchain};

const STATIC_RUNTIME: [&str; 2] = ["-static-libstdc++", "-static-libgcc"];

fn cases_agree_linked(program: Build, link: Link) {
    cases_agree(&Run::new(program.compile()), &Run::new(program.link(link).compile()));
}

#[test]
fn linked_as_a_library_or_an_archive() {
    for toolchain in Toolchain::RUNTIMES {
        for link in [Link::Shared, Link::Archive] {
            cases_agree_linked(language(toolchain), link);
            cases_agree_linked(fallbacks(toolchain), link);
        }
    }
}

#[test]
fn fully_static() {
    for toolchain in Toolchain::RUNTIMES {
        cases_agree_linked(language(toolchain), Link::FullyStatic);
        cases_agree_linked(build("transport.cpp", toolchain), Link::FullyStatic);
        cases_agree_linked(build("arrays.cpp", toolchain), Link::FullyStatic);
        let program = build("debugged.cpp", toolchain).link(Link::FullyStatic).compile();
        let outcome = Run::new(program).arg("uncaught").output();
        assert_eq!(outcome.says("terminat").signal(), Some(libc::SIGABRT));
    }
}

#[test]
fn with_a_static_runtime() {
    cases_agree_linked(language(Toolchain::Gcc).link_flags(STATIC_RUNTIME), Link::Archive);
    cases_agree_linked(language(Toolchain::Gcc).link_flags(["-static-libstdc++"]), Link::Shared);
}

#[test]
fn code_models_and_split_functions() {
    let large = language(Toolchain::Gcc).flags(["-mcmodel=large", "-fno-plt"]);
    let split = language(Toolchain::Clang).flags(["-fbasic-block-sections=all"]);
    [large, split].iter().for_each(cases_agree_preloaded);
}

#[test]
fn not_position_independent() {
    let program = language(Toolchain::Gcc).flags(["-fno-pie"]).link_flags(["-no-pie"]);
    cases_agree_preloaded(&program);
    cases_agree_linked(program, Link::Archive);
}

#[test]
fn a_private_unwinder_finishes_what_the_fast_path_began() {
    let program = language(Toolchain::Gcc).link_flags(["-static-libgcc"]).compile();
    let outcome = agrees_preloaded(&Run::new(program).arg("rethrow_keeps_the_object"));
    assert_eq!([outcome.stat("throws_fast"), outcome.stat("resumes_fast")], [3, 0]);
}

#[test]
fn a_hidden_runtime_is_left_to_the_system_unwinder() {
    let program = language(Toolchain::Gcc).link_flags(["-static-libstdc++"]).compile();
    let outcome = agrees_preloaded(&Run::new(program).arg("rethrow_keeps_the_object"));
    assert_eq!(outcome.stat("fallback_unknown_personality"), 3);
}

#[test]
fn a_linked_copy_hands_its_throws_to_a_preloaded_one() {
    let program = fallbacks(Toolchain::Gcc);
    let stock = Run::new(program.compile());
    let ours = Run::new(program.link(Link::Archive).compile()).preloaded();
    let run = |case| agree(&stock.clone().arg(case), &ours.clone().arg(case));
    assert_all_fast(&run("within_a_handler_on_another_stack"));
    assert_eq!(run("c_frame_with_a_cleanup").stat("throws_fallback"), 1);
}

#[test]
fn a_static_link_without_an_index_of_its_tables_falls_back() {
    let program = language(Toolchain::Gcc).link(Link::FullyStatic);
    let program = program.link_flags(["-Wl,--no-eh-frame-hdr"]).compile();
    let outcome = counted(&Run::new(program)).arg("rethrow_keeps_the_object").succeeds();
    assert_eq!(outcome.stat("fallback_no_tables"), 3);
}
