//! The wording and layout of the report that people read.

use crate::{FOUND, MISTAKES, build, check, line_of, pasted};
use opnew_testkit::{Build, Link, Run, Toolchain, scratch};

#[test]
fn a_finding_gives_the_mistake_then_the_place_then_the_fix() {
    let outcome = check(&[], &["mismatch"]).exits(FOUND);
    let (deleted, allocated) =
        (line_of(MISTAKES, "array deleted"), line_of(MISTAKES, "array allocated"));
    let expected = [
        "error[mismatched-delete]: an array from new[] was released with delete".to_owned(),
        format!("  --> {MISTAKES}:{deleted}:12 in Scene::clear()"),
        "   |".into(),
        format!("{deleted} |     delete meshes;  // array deleted"),
        "   |            ^ runs 1 of 3 destructors, then frees a pointer 8 bytes into the block"
            .into(),
        "   |".into(),
        "   = called from mismatch() at".into(),
        "   = called from main at".into(),
        "note: 3 `Mesh` objects of 24 bytes, after an 8-byte array cookie, were allocated here"
            .into(),
        format!("  --> {MISTAKES}:{allocated}:"),
        format!("{allocated} |     meshes = hide(new Mesh[3]);"),
        "   = called from mismatch() at".into(),
        "   = called from main at".into(),
        "help: write `delete[] meshes`, or hold the objects in a std::vector".into(),
        "".into(),
        "opnew check: 1 finding (1 mismatched-delete); ".into(),
    ];
    assert_eq!(outcome.stderr.lines().count(), expected.len(), "{outcome}");
    for (line, start) in outcome.stderr.lines().zip(expected) {
        assert!(line.starts_with(&start), "expected {start:?} in {outcome}");
    }
}

#[test]
fn each_kind_is_explained_in_terms_of_cpp() {
    let cases = [
        "wrong-size",
        "twice",
        "invalid",
        "stale",
        "leak",
        "cycle",
        "ring",
        "constructor",
        "destructor",
    ];
    for toolchain in Toolchain::RUNTIMES {
        let outcome = Run::under(["check"], build(toolchain).compile()).args(cases).exits(FOUND);
        outcome
            .says("a 40-byte `Circle` was deleted through its base class `Shape`, which has no virtual destructor")
            .says("declare `virtual ~Shape() = default;`")
            .says("note: it was first released here")
            .says("delete was given a pointer to the static variable `table`")
            .says("iterators into a container do not survive its growth")
            .says("3 blocks of `Node` (24 bytes) allocated here keep another 24 bytes in 3 blocks alive")
            .says("100 bytes in 1 block were lost, and an exception left the constructor of `Parser`")
            .says("in a shared_ptr cycle: Link -> Link -> Link")
            .says("the `Failure` was thrown here")
            .says("200 bytes in 1 block were lost, and an exception left the destructor of `Flusher`");
        let cycles = ["cycle: Parent -> Child -> Parent", "cycle: Child -> Parent -> Child"];
        assert!(cycles.iter().any(|cycle| outcome.stderr.contains(cycle)), "{outcome}");
    }
}

#[test]
fn library_frames_are_folded_unless_asked_for() {
    let folded = check(&[], &["wrong-size"]).exits(FOUND);
    folded
        .says(" in wrong_size()\n")
        .says("= inside std::unique_ptr<Shape>::~unique_ptr() and 1 more library frame");
    check(&["--all-frames"], &["wrong-size"])
        .exits(FOUND)
        .says("inside std::default_delete<Shape>::operator()");
}

#[test]
fn the_command_in_the_help_catches_the_write_itself() {
    for (case, comment) in [
        ("overrun", "writes past the end"),
        ("underrun", "writes before the start"),
        ("stale", "writes after release"),
    ] {
        let first = check(&["--depth", "9"], &[case, "it's \n odd"]).exits(FOUND);
        assert!(!first.stderr.contains(comment), "{first}");
        let command = first
            .stderr
            .lines()
            .find_map(|line| line.strip_prefix("help: to catch the write itself, run: "));
        pasted(command.unwrap()).exits(FOUND).says(comment).says("^ writes ");
    }
}

#[test]
fn a_clean_run_keeps_its_status_and_says_what_was_not_checked() {
    let outcome = check(&[], &["fail"]).exits(7);
    outcome.says("opnew check: no findings; ").says("not checked: reads");
    assert_eq!(outcome.stderr.lines().count(), 2, "{outcome}");
}

#[test]
fn a_finding_decides_the_exit_status() {
    check(&[], &["twice", "fail"]).exits(FOUND);
    check(&["--error-exitcode", "5"], &["twice", "fail"]).exits(5);
    check(&["--error-exitcode", "0"], &["twice", "fail"]).exits(7);
    check(&["--no-leaks"], &["leak"]).succeeds().says("not checked: leaks");
}

#[test]
fn a_crash_gets_a_stack_and_stays_a_crash() {
    let outcome = check(&[], &["crash"]).output();
    assert_eq!(outcome.signal(), Some(libc::SIGSEGV), "{outcome}");
    outcome.says("was ended by SIGSEGV").says("// crashes").says("not searched for leaks");
}

#[test]
fn colour_is_for_terminals_or_on_request() {
    assert!(!check(&[], &["twice"]).exits(FOUND).stderr.contains('\x1b'));
    check(&["--color", "always"], &["twice"]).exits(FOUND).says("\x1b[31merror[double-delete]");
}

#[test]
fn a_long_report_is_cut_and_says_so() {
    let outcome = check(&["--max-findings", "1"], &["twice", "invalid", "leak"]).exits(FOUND);
    assert_eq!(outcome.says("2 more findings not shown").stderr.matches("error[").count(), 1);
}

#[test]
fn a_stripped_program_gets_module_and_offset() {
    let program = build(Toolchain::Gcc).link_flags(["-s"]).compile();
    let name = program.file_name().unwrap().display().to_string();
    Run::under(["check"], &program)
        .arg("twice")
        .exits(FOUND)
        .says(&format!("--> {name}+0x"))
        .says("build it with -g");
}

#[test]
fn a_run_that_saw_nothing_is_not_clean() {
    let own = Build::new("tests/findings/programs/own_allocator.c").flags(["-O0"]).compile();
    let fully_static = build(Toolchain::Gcc).link_flags(["-static"]).compile();
    for (program, cause) in [(own, "has its own malloc"), (fully_static, "statically linked")] {
        let outcome = Run::under(["check"], program).exits(2);
        assert!(!outcome.says(cause).says("nothing was checked").stderr.contains("no findings"));
    }
}

#[test]
fn operators_that_cannot_be_seen_are_named() {
    let warning = "private operator new";
    for flags in [&["-static-libstdc++"][..], &["-static-libstdc++", "-s"]] {
        let program = build(Toolchain::Gcc).link_flags(flags).compile();
        Run::under(["check"], program).arg("twice").exits(FOUND).says(warning);
    }
    let linked =
        build(Toolchain::Gcc).link(Link::Archive).link_flags(["-static-libstdc++"]).compile();
    let outcome = Run::under(["check"], linked).arg("mismatch").exits(FOUND);
    assert!(!outcome.says("mismatched-delete").stderr.contains("warning"), "{outcome}");
}

#[test]
fn bad_usage_is_refused_before_the_program_runs() {
    let folder = scratch();
    let missing = folder.path().join("no/report.json");
    for (options, cause) in [
        (["--json", missing.to_str().unwrap()], "No such file"),
        (["--suppressions", missing.to_str().unwrap()], "cannot be read"),
        (["--fail-new", "0"], "a number from 1"),
        (["--leak-signal", "9"], "real-time signal"),
        (["--guard=sideways", "--wait"], "before"),
    ] {
        assert_eq!(check(&options, &["pause"]).exits(2).says(cause).stdout, "");
    }
}
