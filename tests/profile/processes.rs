//! Process trees, bad endings, snapshots, and what happens to an earlier profile.

use crate::support::{Mark, Stored, build, case, json, list, number, report, sum};
use opnew_testkit::{Build, Link, Run, scratch};
use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

fn allocations(report: &Value, name: &str) -> u64 {
    sum(Mark::new("processes.cpp", name).sites(report), "allocations")
}

/// Starts a case that ends in `serve`, and waits until it does.
fn serve(stored: &Stored, name: &str) -> Child {
    let mut command = stored.profiler(&[], case("processes.cpp", &[name])).command();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n");
    child
}

fn finish(mut service: Child) {
    service.stdin.take().unwrap().write_all(b"x").unwrap();
    assert!(service.wait().unwrap().success());
}

#[test]
fn a_tree_gives_one_file_with_the_highest_peak() {
    let stored = Stored::of(case("processes.cpp", &["family"]));
    let report = stored.json();
    assert_eq!([allocations(&report, "allocate"), allocations(&report, "forked")], [1123, 300]);
    // The child neither inherits its parent's blocks nor gains by freeing them.
    assert_eq!([&report["peak_bytes"], &report["process_count"]], [3_000_000, 3]);
    assert_eq!(sum(list(&report["sites"]), "bytes_at_peak"), 3_000_000);
    assert_eq!(sum(list(&report["sites"]), "frees"), 0);
    assert_eq!(fs::read_dir(stored.folder.path()).unwrap().count(), 1);
}

#[test]
fn the_profile_and_the_status_survive_any_ending() {
    for (ending, code, signal) in [
        ("kill", None, Some(9)),
        ("crash", None, Some(11)),
        ("_exit", Some(7), None),
        ("exec", Some(0), None),
    ] {
        let stored = Stored::new();
        let outcome = stored
            .profiler(&[], case("processes.cpp", &["ending", ending]))
            .dir(stored.folder.path())
            .output();
        assert_eq!((outcome.status.code(), outcome.signal()), (code, signal), "{outcome}");
        assert_eq!(allocations(&stored.json(), "allocate"), 123);
    }
}

#[test]
fn a_daemon_cannot_lose_its_record() {
    let report = Stored::of(case("processes.cpp", &["daemonize"])).json();
    assert_eq!([allocations(&report, "leaf"), allocations(&report, "allocate")], [8192, 5]);
}

#[test]
fn a_running_service_gives_a_snapshot() {
    let stored = Stored::new();
    let service = serve(&stored, "serve");
    let saved = stored.path("snapshot");
    assert!(
        stored.report().arg("-o").arg(&saved).succeeds().stdout.contains("1 process still running")
    );
    finish(service);
    assert_eq!(
        [json(report(&saved)), stored.json()].map(|report| allocations(&report, "allocate")),
        [400, 500]
    );
}

#[test]
fn killing_the_command_too_loses_neither_run() {
    let stored = Stored::of(case("processes.cpp", &["ending", "return"]));
    let mut service = serve(&stored, "serve");
    // SAFETY: the group is the one that `serve` made for the child.
    unsafe { libc::killpg(service.id() as i32, libc::SIGKILL) };
    service.wait().unwrap();
    let live = stored.path("run.opnew.live");
    stored.report().succeeds().says("run.opnew.live");
    assert_eq!(
        [stored.json(), json(report(&live))].map(|report| allocations(&report, "allocate")),
        [123, 400]
    );
    fs::remove_dir_all(fs::read_link(live).unwrap()).unwrap();
}

#[test]
fn finished_processes_are_folded_away_while_the_run_goes_on() {
    let stored = Stored::new();
    let service = serve(&stored, "many-children");
    let records = || {
        fs::read_dir(&stored.file)
            .unwrap()
            .flat_map(|inner| fs::read_dir(inner.unwrap().path()))
            .flatten()
            .count()
    };
    let is_folded = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        records() < 100
    });
    assert!(is_folded);
    assert_eq!(allocations(&stored.json(), "allocate"), 1000);
    finish(service);
    let report = stored.json();
    assert_eq!((allocations(&report, "allocate"), number(&report["process_count"])), (1100, 301));
}

#[test]
fn forks_and_signal_handlers_do_not_deadlock() {
    let report = Stored::of(case("processes.cpp", &["fork-among-threads"])).json();
    assert_eq!(allocations(&report, "allocate"), 400);
    assert!(
        number(&Stored::of(case("processes.cpp", &["allocate-in-handlers"])).json()["allocations"])
            > 200
    );
}

#[test]
fn libraries_that_take_turns_at_one_address_keep_their_names() {
    let stored = Stored::new();
    for (name, size) in [("first", 111), ("second", 222)] {
        let library = build("plugin.c")
            .flags([format!("-DNAME={name}"), format!("-DSIZE={size}")])
            .shared()
            .compile();
        fs::copy(library, stored.path(&format!("{name}.so"))).unwrap();
    }
    let outcome = stored
        .profiler(&[], case("processes.cpp", &["plugins"]).arg(stored.folder.path()))
        .succeeds();
    let addresses: Vec<_> = outcome.stdout.lines().collect();
    assert!(
        addresses.windows(2).any(|pair| pair[0] == pair[1]),
        "no address was reused: {outcome}"
    );
    let report = stored.json();
    for (name, bytes) in [("first", 30 * 111), ("second", 30 * 222)] {
        let sites =
            list(&report["sites"]).iter().filter(|site| site["stack"][0]["function"] == name);
        assert_eq!(sum(sites, "bytes_allocated"), bytes);
    }
}

#[test]
fn a_full_record_is_admitted_and_harms_nobody() {
    let stored = Stored::new();
    stored.profiler(&[], case("processes.cpp", &["small-files"])).succeeds().says("no room left");
    stored.report().args(["--max-peak", "1G"]).exits(2).says("incomplete");
}

#[test]
fn a_programs_own_allocator_is_admitted() {
    let text = "#include <stddef.h>\nextern void* __libc_malloc(size_t);\nvoid* malloc(size_t size) { return __libc_malloc(size); }\nint main(void) {}\n";
    Stored::new()
        .profiler(&[], Run::new(Build::from_text("own.c", text).compile()))
        .succeeds()
        .says("has its own malloc");
}

#[test]
fn a_failed_run_destroys_no_earlier_profile() {
    let stored = Stored::of(case("processes.cpp", &["ending", "return"]));
    let earlier = fs::read(&stored.file).unwrap();
    stored.profiler(&[], Run::new("./no-such-program")).exits(127);
    let fully_static = build("linked.cpp").link(Link::FullyStatic).compile();
    stored.profiler(&[], Run::new(fully_static)).exits(2).says("statically linked");
    assert_eq!(fs::read(&stored.file).unwrap(), earlier);

    stored.profiler(&[], Run::new("false")).exits(1).says("run.opnew.old");
    assert_eq!(fs::read(stored.path("run.opnew.old")).unwrap(), earlier);
}

#[test]
fn the_program_keeps_its_streams_and_a_bad_output_is_refused_first() {
    let stored = Stored::new();
    let outcome = Run::under(["profile"], "cat").stdin("kept").dir(stored.folder.path()).succeeds();
    assert_eq!(outcome.says("opnew report cat.opnew").stdout, "kept");
    report(&stored.path("cat.opnew")).succeeds();
    for (flags, cause) in [
        (["-o", "/no/such/folder/file"], "cannot write"),
        (["-o", "/tmp"], "directory"),
        (["--sample", "0"], "above 0"),
    ] {
        assert_eq!(
            Run::under(["profile"].into_iter().chain(flags), "echo").exits(2).says(cause).stdout,
            ""
        );
    }
}

#[test]
fn forked_children_each_draw_their_own_samples() {
    let stored = Stored::new();
    stored.profiler(&["--sample", "20K"], case("processes.cpp", &["busy-children"])).succeeds();
    let report = stored.json();
    // About 150 samples, in about 120 of the children.
    assert!((18_000..45_000).contains(&allocations(&report, "allocate")), "{}", report["total"]);
    assert!(
        list(&report["processes"])
            .iter()
            .any(|child| child["allocations"] != report["processes"][1]["allocations"])
    );
}

#[test]
fn a_threaded_process_keeps_its_descriptors_and_shows_its_resident_memory() {
    let report = Stored::of(case("processes.cpp", &["reopen"])).json();
    assert!(number(&report["processes"][0]["peak_resident_bytes"]) >= 60 << 20);
}

#[test]
fn a_fiber_with_eight_kilobytes_of_stack_can_allocate() {
    let folder = scratch();
    for tool in ["profile", "check"] {
        let run = case("processes.cpp", &["small-fiber"]).wrapped_in(&Run::opnew([tool, "--"]));
        run.dir(&folder).env("LD_BIND_NOW", "1").succeeds();
    }
}

#[test]
fn a_process_that_is_killed_while_idle_keeps_its_memory_to_the_end() {
    let stored = Stored::new();
    stored.profiler(&[], case("processes.cpp", &["die-idle"])).output();
    let report = stored.json();
    assert!(number(&report["processes"][0]["peak_resident_bytes"]) >= 60 << 20);
    let is_late_and_full = |slot: &Value| {
        slot["start_seconds"].as_f64() > Some(0.2) && number(&slot["highest_bytes"]) >= 64 << 20
    };
    assert!(list(&report["timeline"]).iter().any(is_late_and_full), "{}", report["timeline"]);
}

#[test]
fn what_glibc_tolerates_harms_neither_the_program_nor_the_counts() {
    Stored::of(case("processes.cpp", &["seal-a-page"]));
    let report = Stored::of(case("processes.cpp", &["overrun"])).json();
    assert_eq!(Mark::new("processes.cpp", "overrun").site(&report)["frees"], 100);
}

#[test]
fn records_outlive_a_failure_to_store_them() {
    let run = Run::opnew(["profile", "-o", "/dev/full", "--"]);
    let outcome = case("processes.cpp", &["ending", "return"]).wrapped_in(&run).exits(2);
    let records = outcome.stderr.split("opnew report ").nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(allocations(&json(report(records.as_ref())), "allocate"), 123);
    fs::remove_dir_all(records).unwrap();
}

#[test]
fn a_private_runtime_is_admitted() {
    let program = build("objects.cpp").link_flags(["-static-libstdc++"]).compile();
    let run = Run::new(program).arg("exceptions");
    Stored::new().profiler(&[], run.clone()).succeeds().says("private C++ runtime");
    run.wrapped_in(&Run::opnew(["trace", "--"])).succeeds().says("private C++ runtime");
}
