//! `<opnew/opnew.hpp>`.

use crate::host::{Host, cases_in, every_case_passes, in_hosts, source};
use opnew_testkit::{Build, Link, Run, Toolchain, built, packages, repo, scratch};
use serde_json::Value;
use std::fs;

fn behaves(host: Host) {
    host.passes(cases_in("header/pooled.cpp"));
    host.passes(cases_in("header/regions.cpp"));
    let counting = ["-Wl,--wrap=opnew_allocate,--wrap=opnew_deallocate"];
    every_case_passes(
        &host.run(cases_in("header/unobserved.cpp").flags(["-O2"]).link_flags(counting)),
    );
}

in_hosts!(pools_arenas_and_heaps, behaves,
    linked: Host::LINKED,
    linked_libcxx: Host::LINKED.libcxx(),
    archive: Host::ARCHIVE,
    fully_static: Host::FULLY_STATIC,
);

#[test]
fn a_coroutine_s_promise_may_be_pooled() {
    for host in [Host::LINKED, Host::LINKED.libcxx()] {
        // As a library, since C takes no `-std=c++20`.
        let cases = Build::new(source("cases.c")).flags(["-fno-builtin"]).shared().compile();
        let program = Build::new(source("header/coroutines.cpp")).flags(["-std=c++20"]);
        every_case_passes(&host.run(program.link_flags([cases])));
    }
}

#[test]
fn it_compiles_in_every_dialect_inside_a_shared_library() {
    let dialects: [&[&str]; 3] = [
        &["-std=c++17", "-O0", "-fno-exceptions", "-fvisibility=hidden"],
        &["-std=c++20", "-O3", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wold-style-cast"],
        &["-std=c++2b", "-O2", "-fno-rtti", "-masm=intel"],
    ];
    for (toolchain, flags) in Toolchain::ALL.into_iter().flat_map(|t| dialects.map(|d| (t, d))) {
        let library = Build::new(source("header/every_name.cpp")).toolchain(toolchain).flags(flags);
        let library = library.shared().link(Link::Shared).compile();
        let program = Build::new(source("header/use_every_name.c")).link_flags([library]);
        Run::new(program.link(Link::Shared).compile()).succeeds();
    }
}

#[test]
fn a_header_for_another_layout_does_not_link() {
    let folder = scratch();
    Run::new("cp").arg("-r").arg(repo("include/opnew")).arg(folder.path()).succeeds();
    let header = folder.path().join("opnew/opnew.h");
    fs::write(&header, fs::read_to_string(&header).unwrap().replace("_layout_1", "_layout_0"))
        .unwrap();
    let link = Run::new("g++")
        .args(["-std=c++17", "-shared", "-fPIC", "-Wl,-z,defs", "-I"])
        .arg(folder.path());
    let link = link.arg(repo(source("header/every_name.cpp"))).arg(built("libopnew.so"));
    link.dir(folder.path())
        .exits(1)
        .says("opnew_cache_layout_0")
        .says("opnew_arena_allocate_layout_0");
}

const MISTAKES: [(&str, &str, &str); 4] = [
    ("pooled_overrun", "overrun", "heap-buffer-overflow"),
    ("arena_overrun", "overrun", "heap-buffer-overflow"),
    ("use_after_arena_reset", "use-after-free", "heap-use-after-free"),
    ("use_after_heap_reset", "use-after-free", "heap-use-after-free"),
];

#[test]
fn the_checker_sees_through_it() {
    for host in [Host::LINKED, Host::ARCHIVE] {
        let program = host.compile(cases_in("header/mistakes.cpp"));
        for (case, kind, _) in MISTAKES {
            let outcome = Run::under(["check"], &program).arg(case).exits(23);
            outcome.says(&format!("error[{kind}]")).says("mistakes.cpp");
        }
        Run::under(["check"], &program).arg("none").succeeds();
        for correct in ["header/pooled.cpp", "header/regions.cpp"] {
            every_case_passes(&Run::under(["check"], host.compile(cases_in(correct))));
        }
    }
}

#[test]
fn the_profiler_counts_each_object() {
    let (folder, program) = (scratch(), Host::LINKED.compile(cases_in("header/regions.cpp")));
    let profile =
        Run::under(["profile", "-o", "profile"], program).arg("regions_report_their_usage");
    profile.dir(folder.path()).succeeds();
    Run::opnew(["report", "profile", "--json", "json"]).dir(folder.path()).succeeds();
    let report: Value =
        serde_json::from_slice(&fs::read(folder.path().join("json")).unwrap()).unwrap();
    let sites = report["sites"].as_array().unwrap().iter();
    assert_eq!(sites.filter(|site| site["bytes_allocated"] == 320_000).count(), 2, "{report}");
}

#[test]
fn the_worked_example_gets_the_advice_that_it_then_follows() {
    let (folder, example) = (scratch(), || Build::new("examples/advice/search.cpp").flags(["-O2"]));
    let before =
        Run::under(["profile", "-o", "profile"], example().compile()).dir(folder.path()).succeeds();
    let report = Run::opnew(["report", "profile"]).dir(folder.path()).succeeds();
    let says = |advice| report.stdout.contains(advice) || report.stderr.contains(advice);
    assert!(says("opnew::pooled<Posting>") && says("call reserve"), "{report}");
    let after = Host::LINKED.run(example().flags(["-DTUNED"])).succeeds();
    assert_eq!(before.stdout, after.stdout);
}

#[test]
fn valgrind_sees_through_it() {
    let valgrind =
        Run::new(packages::require(&["valgrind"], "valgrind")).args(["-q", "--error-exitcode=9"]);
    let program = Host::LINKED.run(cases_in("header/mistakes.cpp").flags(["-gdwarf-4"]));
    program.clone().arg("use_after_arena_reset").wrapped_in(&valgrind).exits(9).says("free'd");
    program.arg("none").wrapped_in(&valgrind).succeeds();
}

#[test]
fn a_sanitizer_sees_through_it() {
    for host in [Host::LINKED, Host::LINKED.libcxx(), Host::ARCHIVE] {
        let program = host.run(cases_in("header/mistakes.cpp").flags(["-fsanitize=address"]));
        for (case, _, report) in MISTAKES {
            program.clone().arg(case).exits(1).says(report);
        }
        program.arg("none").succeeds();
    }
}
