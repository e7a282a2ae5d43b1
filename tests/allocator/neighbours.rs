//! Sharing a process with other tools: wrappers, auditors, sanitizers, Valgrind, and a second opnew.

use crate::host::{Host, cases_in, every_case_passes, source};
use opnew_testkit::{Build, Link, Run, Toolchain, built, packages, scratch};

#[test]
fn another_preload_may_allocate_inside_its_wrappers() {
    let wrappers = Build::new(source("wrappers.c")).flags(["-fno-builtin"]).shared().compile();
    let program = Run::new(cases_in("plain.c").compile());
    for order in [[&wrappers, &built("libopnew.so")], [&built("libopnew.so"), &wrappers]] {
        every_case_passes(&program.clone().env("LD_PRELOAD", std::env::join_paths(order).unwrap()));
    }
}

#[test]
fn the_program_may_allocate_inside_its_wrappers() {
    for host in [Host::PRELOADED, Host::LINKED, Host::ARCHIVE] {
        host.passes(cases_in("plain.c").source(source("wrappers.c")).link_flags(["-rdynamic"]));
    }
}

#[test]
fn the_loader_may_be_audited() {
    let auditor = Build::new(source("audit.c")).shared().compile();
    for program in ["plain.c", "failure.cpp"] {
        for outcome in
            every_case_passes(&Host::PRELOADED.run(cases_in(program)).env("LD_AUDIT", &auditor))
        {
            outcome.says("libopnew.so");
        }
    }
}

fn overrun_with_sanitizer() -> Build {
    Build::new(source("overrun.cpp")).flags(["-fsanitize=address"])
}

#[test]
fn run_steps_aside_for_a_sanitizer_and_says_so() {
    for toolchain in Toolchain::RUNTIMES {
        let program = overrun_with_sanitizer().toolchain(toolchain).compile();
        let outcome = Run::under(["run"], program).exits(1);
        let notice = outcome.says("heap-buffer-overflow").stderr.lines().next().unwrap();
        assert!(
            notice.contains("opnew") && notice.to_lowercase().contains("sanitizer"),
            "{outcome}"
        );
    }
}

/// `program` as a child of a shell, where the command cannot inspect it beforehand.
fn as_a_child_under(tool: &[&str], program: Run) -> Run {
    let shell = Run::opnew(tool).args(["--", "sh", "-c", "\"$0\" \"$@\"; echo status $?"]);
    program.wrapped_in(&shell)
}

const TOOLS: [&[&str]; 3] = [&["run"], &["check"], &["profile", "-o", "/dev/null"]];

#[test]
fn a_child_with_a_sanitizer_runs_without_opnew_and_says_so() {
    let thread_sanitizer = Build::from_text("clean.cpp", "int main() { delete new int; }\n")
        .flags(["-fsanitize=thread"]);
    for (build, status) in
        [(overrun_with_sanitizer(), "status 1\n"), (thread_sanitizer, "status 0\n")]
    {
        for tool in TOOLS {
            let outcome = as_a_child_under(tool, Run::new(build.compile())).succeeds();
            assert_eq!(
                outcome.says("without opnew, because it is built with a sanitizer").stdout,
                status
            );
            assert_eq!(outcome.stderr.contains("heap-buffer-overflow"), status == "status 1\n");
        }
    }
}

#[test]
fn no_function_of_the_program_s_is_called_before_it_is_relocated() {
    let text = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <link.h>\n
        typedef int visitor(struct dl_phdr_info *, size_t, void *);
        int dl_iterate_phdr(visitor *visit, void *data) {
          return ((int (*)(visitor *, void *))dlsym(RTLD_NEXT, \"dl_iterate_phdr\"))(visit, data);
        }
        int main(void) {}";
    let wrapper = Build::from_text("wrapper.c", text).link_flags(["-rdynamic"]);
    for program in [wrapper, overrun_with_sanitizer().toolchain(Toolchain::RUNTIMES[1])] {
        let program = Run::new(program.compile());
        let status = program.output().status.code().unwrap();
        for tool in TOOLS {
            let outcome = as_a_child_under(tool, program.clone()).succeeds();
            assert_eq!(outcome.stdout, format!("status {status}\n"), "{outcome}");
        }
    }
}

#[test]
fn a_sanitizer_sees_the_blocks_of_a_linked_program() {
    for host in [Host::LINKED, Host::LINKED.libcxx(), Host::ARCHIVE, Host::ARCHIVE.libcxx()] {
        host.run(overrun_with_sanitizer()).exits(1).says("heap-buffer-overflow");
    }
}

#[test]
fn valgrind_sees_the_blocks_of_a_linked_program() {
    let valgrind =
        Run::new(packages::require(&["valgrind"], "valgrind")).args(["-q", "--error-exitcode=9"]);
    for host in [Host::LINKED, Host::ARCHIVE] {
        let outcome = host.run(Build::new(source("overrun.cpp"))).wrapped_in(&valgrind).exits(9);
        outcome.says("0 bytes after a block of size 12");
    }
}

#[test]
fn a_child_under_valgrind_is_left_to_it() {
    let valgrind = Run::new(packages::require(&["valgrind"], "valgrind")).arg("-q");
    let program = Run::new(Build::new(source("overrun.cpp")).compile()).wrapped_in(&valgrind);
    for tool in &TOOLS[1..] {
        let outcome = as_a_child_under(tool, program.clone()).succeeds();
        outcome.says("0 bytes after a block of size 12").says("Valgrind runs to Valgrind");
        assert!(!outcome.stderr.contains("libopnew"), "{outcome}");
    }
}

#[test]
fn a_linked_copy_hands_over_to_the_preloaded_one() {
    for host in [Host::LINKED, Host::ARCHIVE] {
        for program in ["operators.cpp", "failure.cpp", "lifetime.c"] {
            for outcome in
                every_case_passes(&Run::under(["run", "--stats"], host.compile(cases_in(program))))
            {
                assert_eq!(
                    outcome.stderr.matches("peak_bytes").count(),
                    1,
                    "one heap, one report: {outcome}"
                );
                assert!(outcome.stat("allocations") > 0, "{outcome}");
            }
        }
    }
}

#[test]
fn a_linked_copy_s_separate_heaps_do_not_lead_its_malloc_past_the_tools() {
    let text = "#include <cstdlib>\n#include <opnew/opnew.hpp>\nint main() {
        for (int round = 0; round < 200; ++round) {
          opnew::heap heap;
          for (int i = 0; i < 10; ++i) (void)new (heap) int;
        }
        for (int size = 16; size <= 1024; size += 16) {
          auto* block = static_cast<volatile char*>(std::malloc(size));
          block[size] = 1;
          std::free(const_cast<char*>(block));
        } }";
    let program = Host::ARCHIVE.compile(Build::from_text("guest.cpp", text).flags(["-O0"]));
    let report = Run::under(["check", "--json", "-"], program).exits(23).stdout;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["findings"][0]["count"], 64, "{report}");
}

#[test]
fn a_program_that_calls_another_allocator_by_name_keeps_it_and_is_told() {
    let rival = || Build::new(source("rival.c")).flags(["-fno-builtin"]);
    let folder = scratch();
    let library = folder.path().join("libjemalloc.so");
    let build = rival().flags(["-DLIBRARY"]).shared().link_flags(["-Wl,-soname,libjemalloc.so"]);
    let stored = build.compile();
    std::fs::copy(&stored, library).unwrap();
    // Behind the archive's `malloc`, only the runtime can tell by itself.
    for (host, tools) in
        [(Host::PRELOADED, &TOOLS[..]), (Host::NOT_PIE, &TOOLS), (Host::ARCHIVE, &TOOLS[..1])]
    {
        let program = Run::new(host.compile(rival().link_flags([&stored])))
            .env("LD_LIBRARY_PATH", folder.path());
        program.clone().preloaded().succeeds().says("calls its \"dallocx\"");
        for tool in tools {
            let outcome = as_a_child_under(tool, program.clone()).succeeds();
            assert_eq!(outcome.says("\"dallocx\"").stdout, "status 0\n");
        }
        program.wrapped_in(&Run::opnew(["check", "--"])).exits(2).says("by their own calls");
    }
}

#[test]
fn a_plug_in_with_the_library_may_be_opened_apart_from_its_host() {
    let program = || Build::new(source("isolated.c")).flags(["-fno-builtin"]);
    let plugin = program().flags(["-DPLUGIN"]).shared().link(Link::Shared).compile();
    for way in ["namespace", "deepbind"] {
        Run::new(program().compile()).arg(&plugin).arg(way).succeeds();
    }
}

#[test]
fn a_plug_in_s_copy_joins_the_executable_s() {
    let program = || Build::new(source("header/two_copies.cpp"));
    for link in [Link::Shared, Link::Archive] {
        let plugin = program().flags(["-DPLUGIN"]).shared().link(link).compile();
        for host in [Host::LINKED, Host::ARCHIVE] {
            host.run(program()).arg(&plugin).succeeds();
            for tool in ["run", "check"] {
                Run::under([tool], host.compile(program())).arg(&plugin).succeeds();
            }
        }
    }
}

#[test]
fn a_plug_in_with_the_archive_may_be_unloaded_before_its_threads_end() {
    let plugin = Build::from_text("nothing.c", "int nothing;\n").shared().link(Link::Archive);
    Run::new(Build::new(source("unloaded_copy.c")).compile()).arg(plugin.compile()).succeeds();
}

#[test]
fn a_plug_in_with_opnew_lives_in_a_host_without() {
    let program = || Build::new(source("header/stranger.cpp"));
    let plugin = |link| program().flags(["-DPLUGIN"]).shared().link(link);
    let hidden = plugin(Link::Archive).link_flags(["-Wl,--exclude-libs,ALL"]);
    for plugin in [plugin(Link::Shared), plugin(Link::Archive), hidden] {
        let host = Run::new(program().compile()).arg(plugin.compile());
        host.clone().arg("trade").env("OPNEW_STATS", "1").succeeds();
        host.arg("exhaust").succeeds();
    }
}
