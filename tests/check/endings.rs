//! Findings outlive whatever the process does, and a running one can be asked for more.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use opnew_testkit::{Build, Run, packages};

use crate::checked::check;
use crate::corpus::program;

fn endings() -> PathBuf {
    program(&["endings"]).compile()
}

#[test]
fn damage_is_found_however_the_process_ends() {
    for case in [
        "ends_by_underscore_exit",
        "ends_by_quick_exit",
        "ends_by_exec",
        "closes_everything",
        "ends_by_broken_pipe",
        "child_damages_inherited_block",
    ] {
        check(&[], &endings(), &[case]).only("overrun");
    }
    assert_eq!(check(&[], &endings(), &["ends_by_exec"]).outcome.stdout, "1 2 3 4\n");
    check(&[], &endings(), &["ends_by_kill"]).only("mismatched-delete");
    check(&[], &endings(), &["child_loses_sight_of_files"]).only("mismatched-delete");
    check(&[], &endings(), &["drops_privileges"]).only("leak");
    check(&[], &endings(), &["uses_up_descriptors"]).only("leak");
    assert_eq!(check(&[], &endings(), &["children_inherit_damage"]).only("overrun")["count"], 1);
}

#[test]
fn sigterm_ends_a_process_whose_record_is_full() {
    let filler = "0".repeat(1900);
    let script = ["--fsize=4096", "sh", "-c", "kill $$; sleep 1; echo survived", &filler];
    assert_eq!(check(&[], "prlimit".as_ref(), &script).outcome.stdout, "");
}

#[test]
fn a_record_can_be_read_whatever_the_umask() {
    let script = r#"umask 777; sh -c 'stat -c %a "$OPNEW_RECORD_DIR"/*' | sort -u"#;
    assert_eq!(check(&[], "sh".as_ref(), &["-c", script]).outcome.stdout, "600\n");
}

#[test]
fn a_damaged_block_can_be_lost_too() {
    let checked = check(&[], &endings(), &["ends_with_damaged_block_lost"]);
    let kinds: Vec<_> = checked.findings().iter().map(|finding| &finding["kind"]).collect();
    assert_eq!(kinds, ["overrun", "leak"], "{checked}");
}

#[test]
fn the_checkers_signals_get_through_at_any_moment() {
    for case in
        ["children_end_amid_new_stacks", "two_threads_ask_for_scans", "waits_for_every_signal"]
    {
        check(&[], &endings(), &[case]).is_clean();
    }
}

#[test]
fn a_child_that_is_not_checked_runs_and_is_named() {
    let spawns = check(&[], &endings(), &["spawns_without_environment"]);
    spawns.outcome.says("true: not checked");
    let sanitized = program(&[]).flags(["-fsanitize=address"]).compile();
    let script = ["-c", "$0; echo $?", sanitized.to_str().unwrap()];
    let checked = check(&[], "/bin/sh".as_ref(), &script);
    assert_eq!(checked.outcome.says(": not checked: it is").stdout, "0\n", "{checked}");
}

#[test]
fn the_private_operators_of_a_plugin_are_no_mismatch() {
    for strip in [&[][..], &["-s"]] {
        let build = Build::new("tests/check/programs/plugin.cpp").shared().flags(["-O2"]);
        let private = ["-static-libstdc++", "-Wl,--exclude-libs,ALL"];
        let plugin = build.link_flags(private).link_flags(strip).compile();
        let checked =
            check(&[], &endings(), &["trades_objects_with_plugin", plugin.to_str().unwrap()]);
        checked.is_clean();
        checked.outcome.says("private operator new");
    }
}

#[test]
fn a_crash_gets_a_stack_and_a_sweep() {
    let crashes = [
        ("ends_by_abort", "SIGABRT", "ends_by_abort"),
        ("ends_by_null_pointer", "SIGSEGV", "ends_by_null_pointer"),
        ("ends_on_tiny_signal_stack", "SIGSEGV", "ends_on_tiny_signal_stack"),
        ("ends_by_null_call", "SIGSEGV", "ends_by_null_call"),
        ("ends_by_stack_overflow", "SIGSEGV", "recurse"),
        ("ends_by_stack_overflow_in_thread", "SIGSEGV", "recurse"),
        ("ends_by_stack_overflow_in_idle_thread", "SIGSEGV", "recurse"),
        ("ends_by_abort_after_handler", "SIGABRT", "ends_by_abort_after_handler"),
        ("ends_by_breakpoint", "SIGTRAP", "ends_by_breakpoint"),
    ];
    for (case, signal, function) in crashes {
        let checked = check(&[], &endings(), &[case]);
        checked.only("overrun");
        let crash = &checked.json["crashes"][0];
        assert_eq!(crash["signal"], signal, "{checked}");
        assert!(crash["stack"].to_string().contains(function), "{checked}");
        assert_eq!(
            crash["message"].to_string().contains("overflow"),
            function == "recurse",
            "{checked}"
        );
        checked.passes_mark(&crash["stack"], case, "@stack");
    }
}

#[test]
fn guards_work_under_the_programs_own_handler_and_mask() {
    check(&["--guard"], &endings(), &["faults_in_handler_that_blocks_all"]).only("overrun");
    let checked = check(&["--guard"], &endings(), &["has_own_fault_handler"]);
    checked.passes_mark(
        &checked.only("use-after-free")["stack"],
        "has_own_fault_handler",
        "@stack",
    );
}

#[test]
fn children_report_their_own_mistakes_and_not_their_parents_leak() {
    let checked = check(&[], &endings(), &["many_processes"]);
    let of_kind =
        |kind: &str| checked.findings().iter().find(|finding| finding["kind"] == kind).unwrap();
    assert_eq!(checked.findings().len(), 2, "{checked}");
    assert_eq!(of_kind("mismatched-delete")["count"], 200);
    assert_eq!(of_kind("leak")["bytes"], 1000);
}

#[test]
fn plugins_are_roots_while_loaded_and_named_after() {
    let plugin = Build::new("tests/check/programs/plugin.cpp").shared().compile();
    let plugin = plugin.to_str().unwrap();
    check(&[], &endings(), &["keeps_block_in_plugin_tls", plugin]).is_clean();
    let checked = check(&[], &endings(), &["unloads_plugin", plugin]);
    assert_eq!(checked.only("leak")["allocated"][0]["function"], "leak_in_plugin", "{checked}");
}

fn spawn(flags: &[&str], case: &str) -> Child {
    let mut command =
        Run::opnew(["check"]).args(flags).arg("--").arg(endings()).arg(case).command();
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Reads up to the first line that holds `words`, and returns the rest of it.
fn await_line(output: &mut impl BufRead, words: &str) -> String {
    let mut lines = output.lines().map(Result::unwrap);
    let rest = lines.find_map(|line| line.split_once(words).map(|(_, rest)| rest.to_owned()));
    rest.unwrap_or_else(|| panic!("{words:?} was never printed"))
}

fn await_sleep(process: &str) {
    while !std::fs::read_to_string(format!("/proc/{process}/status"))
        .unwrap()
        .contains("(sleeping)")
    {
        std::thread::yield_now();
    }
}

fn signal(process: &str, name: &str) {
    Run::new("sh").args(["-c", &format!("kill -{name} {process}")]).succeeds();
}

#[test]
fn a_service_reports_leaks_on_demand_and_at_sigterm() {
    let mut command = spawn(&[], "service");
    let mut output = BufReader::new(command.stdout.take().unwrap());
    let service = await_line(&mut output, "");
    await_sleep(&service);
    let mut report = BufReader::new(command.stderr.take().unwrap());
    signal(&service, "62");
    await_line(&mut report, "123 bytes");
    assert!(command.try_wait().unwrap().is_none());

    await_line(&mut output, "lost more");
    signal(&command.id().to_string(), "TERM");
    await_line(&mut report, "4,567 bytes");
    await_line(&mut report, "123 bytes");
    report.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(command.wait().unwrap().code(), Some(23));
}

#[test]
fn a_stopped_program_shows_gdb_the_mistake() {
    packages::require(&["gdb"], "gdb");
    let mut command = spawn(&["--stop"], "stops");
    let mut report = BufReader::new(command.stderr.take().unwrap());
    let rest = await_line(&mut report, "gdb -p ");
    let process: String = rest.chars().take_while(char::is_ascii_digit).collect();
    let backtrace =
        Run::new("gdb").args(["-batch", "-nx", "-ex", "backtrace", "-p", &process]).output();
    signal(&process, "CONT");
    report.read_to_end(&mut Vec::new()).unwrap();
    let output = command.wait_with_output().unwrap();
    assert!(backtrace.stdout.contains("stops"), "{backtrace}");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(23), &b"went on\n"[..]));
}

#[test]
fn the_chosen_new_fails() {
    let fail = |which| check(&["--fail-new", which], &endings(), &["allocates_twice"]);
    let first = fail("1");
    first.is_clean();
    assert_eq!(first.outcome.stdout, "out of memory\n");
    assert_eq!(fail("2").only("leak")["bytes"], 20);
    assert_eq!(fail("3").outcome.stdout, "");
    assert_eq!(fail("each").only("leak")["bytes"], 20);
}
