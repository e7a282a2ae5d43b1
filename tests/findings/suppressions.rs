//! Valgrind's and LeakSanitizer's suppression files, and opnew's own.

use crate::{FOUND, MISTAKES, build, check, check_json, kinds, line_of, mistakes};
use opnew_testkit::{Run, Toolchain, packages, scratch};
use std::fs;

/// The kinds of finding that `file` leaves of a double delete and a leak.
fn left_by(file: impl AsRef<[u8]>) -> String {
    let folder = scratch();
    let path = folder.path().join("known.supp");
    fs::write(&path, file).unwrap();
    let program = Run::new(mistakes()).args(["twice", "leak"]);
    kinds(&check_json(&["--suppressions", path.to_str().unwrap()], &program).1).join(" ")
}

fn rule(lines: &str) -> String {
    format!("{{\n  name\n  {}\n}}\n", lines.replace(' ', "\n  "))
}

#[test]
fn valgrind_patterns_match_from_the_top_of_the_stack() {
    let line = line_of(MISTAKES, "list allocated");
    for (lines, left) in [
        ("Memcheck:Leak fun:_Znwm fun:_Z4leakv fun:main", "double-delete"),
        ("Memcheck:Leak ... fun:_Z4le?kv fun:main fun:__libc_start_main", "double-delete"),
        (&format!("Memcheck:Leak obj:*vgpreload* src:mistakes.cpp:{line}"), "double-delete"),
        ("Memcheck:Free fun:_Zdl* fun:*twice*", "leak"),
        ("Memcheck:Leak fun:_Znwm fun:main", "double-delete leak"),
        ("Memcheck:Leak match-leak-kinds:reachable ... fun:main", "double-delete leak"),
        ("Memcheck:Addr4 ... fun:main", "double-delete leak"),
    ] {
        assert_eq!(left_by(rule(lines)), left, "{lines}");
    }
}

#[test]
fn sanitizer_patterns_match_anywhere_in_a_leak() {
    for (pattern, left) in [
        ("leak()", ""),
        ("^ma*n$", ""),
        ("programs/mistakes.cpp", ""),
        ("^eak", " leak"),
        ("twice", " leak"),
    ] {
        assert_eq!(
            left_by(format!("# known\nleak:{pattern}\n")),
            format!("double-delete{left}"),
            "{pattern}"
        );
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let clean = rule("Memcheck:Free ... fun:main") + "leak:leak";
    let windows = format!("\u{feff}{}", clean.replace('\n', " \r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!([left_by(&clean), left_by(&windows), left_by(utf16)], [""; 3]);
}

#[test]
fn a_bad_line_gets_its_file_number_and_cause() {
    let folder = scratch();
    let path = folder.path().join("bad.supp");
    fs::write(&path, rule("Memcheck:Leak func:main")).unwrap();
    check(&["--suppressions", path.to_str().unwrap()], &[])
        .exits(2)
        .says("bad.supp:4: expected `fun:`");
}

#[test]
fn written_suppressions_cover_the_present_findings_and_no_others() {
    let present =
        ["mismatch", "wrong-size", "twice", "invalid", "overrun", "stale", "leak", "cycle"];
    for level in ["-O0", "-O2"] {
        let program = build(Toolchain::Gcc).flags([level]).compile();
        let folder = scratch();
        let path = folder.path().join("known.supp");
        fs::write(&path, "leak:kept_by_hand").unwrap();
        let run =
            |flag| Run::under(["check", flag, path.to_str().unwrap()], &program).args(present);
        run("--write-suppressions").exits(FOUND);
        run("--suppressions").succeeds().says("suppressed finding");
        run("--suppressions").arg("big-leak").exits(FOUND).says("1 finding (1 leak)");
        run("--write-suppressions").exits(FOUND).says("suppressions added: 0");
        assert!(fs::read_to_string(path).unwrap().starts_with("leak:kept_by_hand\n"));
    }
}

#[test]
fn opnew_and_valgrind_read_each_others_files() {
    let cases = ["twice", "invalid", "leak", "cycle"];
    let valgrind = Run::new(packages::require(&["valgrind"], "valgrind")).args([
        "-q",
        "--leak-check=full",
        "--error-exitcode=9",
    ]);
    let folder = scratch();
    let path = folder.path().join("known.supp");
    let path = path.to_str().unwrap();

    check(&["--write-suppressions", path], &cases).exits(FOUND);
    valgrind.clone().arg(format!("--suppressions={path}")).arg(mistakes()).args(cases).succeeds();

    let log = valgrind.arg("--gen-suppressions=all").arg(mistakes()).args(cases).exits(9).stderr;
    fs::write(
        path,
        log.lines().filter(|line| !line.starts_with("==")).collect::<Vec<_>>().join("\n"),
    )
    .unwrap();
    check(&["--suppressions", path], &cases).succeeds().says("4 suppressed findings");
}
