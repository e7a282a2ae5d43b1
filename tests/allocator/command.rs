//! `opnew run` leaves the program its own, and says so whenever it cannot get in.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use crate::host::{Host, cases_in, source};
use opnew_testkit::{Build, Run, opnew, packages, sandbox, scratch};

fn shell(script: &str) -> Run {
    Run::under(["run"], "sh").args(["-c", script, "sh"])
}

fn file_with_mode(path: PathBuf, contents: impl AsRef<[u8]>, mode: u32) -> PathBuf {
    // A copy made by another process cannot be held open by a test that forks meanwhile, which would forbid running it.
    Run::new("tee").arg(&path).stdin(contents.as_ref()).succeeds();
    fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
    path
}

fn copy_into(dir: &Path, program: &Path) -> PathBuf {
    Run::new("cp").args([program, dir]).succeeds();
    dir.join(program.file_name().unwrap())
}

#[test]
fn the_program_keeps_its_input_output_and_status() {
    let outcome = shell("cat; echo warning >&2; exit 42").stdin("input").exits(42);
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("input", "warning\n"));
}

#[test]
fn the_program_keeps_its_arguments() {
    let arguments = [b"--stats".as_slice(), b"", b"--", b"a b", b"\xff"].map(OsStr::from_bytes);
    let outcome = shell("printf '%s|' \"$@\" | tr '\\377' '#'").args(arguments).succeeds();
    assert_eq!(outcome.stdout, "--stats||--|a b|#|");
}

#[test]
fn the_program_keeps_its_signals() {
    assert_eq!(shell("kill -TERM $$").output().signal(), Some(libc::SIGTERM));
    for setup in ["true", "trap '' PIPE HUP"] {
        let parent = sandbox::after(setup);
        let masks = Run::new("grep").args(["-E", "^Sig(Ign|Blk)", "/proc/self/status"]);
        let under_opnew = masks.clone().wrapped_in(&Run::opnew(["run", "--"]));
        assert_eq!(
            under_opnew.wrapped_in(&parent).succeeds().stdout,
            masks.wrapped_in(&parent).succeeds().stdout
        );
    }
}

#[test]
fn children_are_covered_wherever_they_run() {
    shell("cd / && sh -c '\"$0\" work' \"$1\"; exit $?")
        .arg(cases_in("plain.c").compile())
        .succeeds();
}

#[test]
fn an_existing_preload_is_kept() {
    let wrappers = Build::new(source("wrappers.c")).flags(["-fno-builtin"]).shared().compile();
    let outcome = shell("cat /proc/self/maps").env("LD_PRELOAD", wrappers).succeeds();
    assert!(
        outcome.stdout.contains("libwrappers.so") && outcome.stdout.contains("libopnew.so"),
        "{outcome}"
    );
}

#[test]
fn paths_may_hold_spaces_and_colons() {
    let scratch = scratch();
    let dir = scratch.path().join("my tools: $LIB new");
    fs::create_dir(&dir).unwrap();
    let (opnew, program) =
        (copy_into(&dir, &opnew()), copy_into(&dir, &cases_in("plain.c").compile()));
    let run = Run::new(opnew).args(["run", "--"]).arg(program).arg("work");
    assert_eq!(
        run.env("XDG_CACHE_HOME", &dir).env("HOME", &dir).env("TMPDIR", &dir).succeeds().stderr,
        ""
    );
}

#[test]
fn wrong_usage_exits_with_2_and_names_the_mistake() {
    Run::opnew(["run"]).exits(2).says("PROGRAM");
    Run::under(["run", "--statistics"], "true").exits(2).says("--statistics");
    for size in ["plenty", "12X", "1.5.5G", "99999999999T"] {
        Run::under(["run", "--limit", size], "true").exits(2).says(size);
    }
}

#[test]
fn a_program_that_cannot_start_is_named_with_the_shell_s_status() {
    Run::under(["run"], "no-such-program").exits(127).says("no-such-program");
    let dir = scratch();
    Run::under(["run"], file_with_mode(dir.path().join("notes"), "text", 0o644))
        .exits(126)
        .says("notes");
}

#[test]
fn a_static_program_runs_with_a_notice() {
    for flag in ["-static", "-static-pie"] {
        let program = cases_in("plain.c").link_flags([flag]).compile();
        Run::under(["run"], &program).succeeds().says("static").says("libopnew.a");
        let dir = scratch();
        let script =
            file_with_mode(dir.path().join("script"), format!("#!{}\n", program.display()), 0o755);
        Run::under(["run"], script).output().says("static");
    }
}

#[test]
fn a_program_for_another_architecture_gets_a_notice() {
    const MACHINE_FIELD: usize = 18;
    let mut image = fs::read(cases_in("plain.c").compile()).unwrap();
    image[MACHINE_FIELD..][..2].copy_from_slice(&libc::EM_AARCH64.to_le_bytes());
    let dir = scratch();
    Run::under(["run"], file_with_mode(dir.path().join("foreign"), image, 0o755))
        .output()
        .says("x86-64");
}

#[test]
fn a_set_uid_program_gets_a_notice_and_ignores_the_variables() {
    if !packages::is_root() {
        return eprintln!("skipped: only root can give a program to another user");
    }
    const NOBODY: u32 = 65534;
    let set_uid_copy = |dir: &Path, host: Host| {
        let program = copy_into(dir, &host.compile(cases_in("plain.c")));
        chown(&program, Some(NOBODY), None).unwrap();
        fs::set_permissions(&program, Permissions::from_mode(0o4755)).unwrap();
        program
    };
    let dir = scratch();
    Run::under(["run"], set_uid_copy(dir.path(), Host::PRELOADED)).succeeds().says("set-uid");
    let linked = Run::new(set_uid_copy(dir.path(), Host::ARCHIVE)).arg("work");
    assert_eq!(linked.env("OPNEW_STATS", "1").env("OPNEW_LIMIT", "1M").succeeds().stderr, "");
}
