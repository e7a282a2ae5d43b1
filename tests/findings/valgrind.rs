//! `opnew-valgrind`, by itself and under the real CTest and Meson.

use crate::mistakes;
use opnew_testkit::{Run, opnew, packages, repo, scratch};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use tempfile::TempDir;

/// A working directory with `opnew-valgrind` in it.
struct Place(TempDir);

impl Place {
    fn new() -> Self {
        let place = Self(scratch());
        symlink(opnew(), place.path("opnew-valgrind")).unwrap();
        symlink(mistakes(), place.path("mistakes")).unwrap();
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn valgrind(&self, words: &str) -> Run {
        Run::new(self.path("opnew-valgrind")).args(words.split(' ')).dir(self.0.path())
    }

    fn tool(&self, name: &str, package: &str) -> Run {
        let path = format!("{}:{}", self.0.path().display(), std::env::var("PATH").unwrap());
        Run::new(packages::require(&[name], package)).env("PATH", path).dir(self.0.path())
    }
}

#[test]
fn ctest_counts_each_kind_of_defect() {
    let place = Place::new();
    let define = |name, file| format!("-D{name}={}", place.path(file).display());
    let configure = place.tool("cmake", "cmake").arg(repo("tests/findings/project"));
    configure
        .args([define("MEMORYCHECK_COMMAND", "opnew-valgrind"), define("PROGRAM", "mistakes")])
        .succeeds();
    let outcome = place.tool("ctest", "cmake").args(["-T", "memcheck"]).succeeds();
    let mut counts: Vec<_> =
        outcome.stdout.split_once("Memory checking results:\n").unwrap().1.lines().collect();
    counts.sort();
    let expected = [
        "FIM - 1",
        "IPW - 1",
        "Memory Leak - 1",
        "Mismatched deallocation - 2",
        "Potential Memory Leak - 1",
        // CTest's name for an invalid read.
        "Uninitialized Memory Read - 1",
    ];
    assert_eq!(counts, expected, "{outcome}");
    assert!(
        !outcome.stdout.lines().any(|line| line.contains("clean") && line.contains("Defects")),
        "{outcome}"
    );
}

#[test]
fn meson_fails_the_tests_with_findings() {
    let place = Place::new();
    let meson = place.tool("meson", "meson");
    meson.clone().args(["setup", "build"]).arg(repo("tests/findings/project")).succeeds();
    let wrapper = "--wrapper=opnew-valgrind --leak-check=full --error-exitcode=1";
    let outcome = meson.args(["test", "-C", "build", wrapper]).output();
    for (test, verdict) in [("clean", "OK"), ("twice", "FAIL"), ("leak", "FAIL")] {
        assert!(
            outcome.stdout.lines().any(|line| line.contains(test) && line.contains(verdict)),
            "{outcome}"
        );
    }
}

#[test]
fn the_exit_status_follows_valgrinds_rules() {
    let place = Place::new();
    for (words, code) in [
        ("./mistakes twice fail", 7),
        ("--error-exitcode=9 ./mistakes twice fail", 9),
        ("--error-exitcode=9 ./mistakes leak", 0),
        ("--error-exitcode=9 --leak-check=full ./mistakes leak", 9),
        ("--error-exitcode=9 --leak-check=full --show-leak-kinds=none ./mistakes leak", 9),
        ("--error-exitcode=9 --leak-check=full --errors-for-leak-kinds=none ./mistakes leak", 0),
        ("--error-exitcode=9 --leak-check=full --show-reachable=yes ./mistakes keep", 0),
        ("--error-exitcode=9 --leak-check=full --errors-for-leak-kinds=all ./mistakes keep", 9),
        ("--error-exitcode=9 --leak-check=full --errors-for-leak-kinds=all ./mistakes pause", 0),
        ("--error-exitcode=9 --show-mismatched-frees=no -- ./mistakes mismatch", 0),
        ("--error-exitcode=9 ./mistakes fork twice", 9),
        ("--error-exitcode=9 --leak-check=full env ./mistakes leak", 0),
        ("--error-exitcode=9 --leak-check=full --trace-children=yes env ./mistakes leak", 9),
        (
            "--error-exitcode=9 --leak-check=full --trace-children=yes --trace-children-skip=*/mist* env ./mistakes leak",
            0,
        ),
    ] {
        place.valgrind(words).exits(code);
    }
    place.valgrind("./mistakes twice").env("VALGRIND_OPTS", "--memcheck:error-exitcode=8").exits(8);
    assert_eq!(
        place
            .valgrind("--exit-on-first-error=yes --error-exitcode=9 ./mistakes twice pause")
            .exits(9)
            .stdout,
        ""
    );
}

#[test]
fn the_log_has_memchecks_phrases() {
    let place = Place::new();
    assert_eq!(place.valgrind("-q --leak-check=full ./mistakes").succeeds().stderr, "");
    place
        .valgrind("./mistakes")
        .succeeds()
        .says("All heap blocks were freed")
        .says("ERROR SUMMARY: 0 errors from 0 contexts");
    let outcome = place.valgrind("--leak-check=full ./mistakes twice twice leak").succeeds();
    outcome
        .says("is 0 bytes inside a block of size 4 free'd")
        .says(": twice() (mistakes.cpp:")
        .says("48 (24 direct, 24 indirect) bytes in 3 blocks are definitely lost in loss record")
        .says("   definitely lost: 24 bytes in 3 blocks")
        .says("ERROR SUMMARY: 3 errors from 2 contexts");
    assert!(outcome.stderr.lines().all(|line| line.starts_with("==")), "{outcome}");
}

#[test]
fn programs_that_are_not_traced_run_without_the_checker() {
    let place = Place::new();
    let maps = |flag| {
        place.valgrind(&format!("-q {flag} sh -c")).arg("cat /proc/self/maps; true").succeeds()
    };
    assert!(maps("--trace-children=yes").stdout.contains("libopnew-check"));
    let untraced = maps("--trace-children=no");
    assert!(
        !untraced.stdout.contains("libopnew-check") && untraced.stderr.is_empty(),
        "{untraced}"
    );
}

#[test]
fn each_process_gets_its_own_log_file() {
    let place = Place::new();
    assert_eq!(
        place
            .valgrind("--log-file=%q{NAME}.%p ./mistakes fork twice")
            .env("NAME", "log")
            .succeeds()
            .stderr,
        ""
    );
    let files = fs::read_dir(place.path("")).unwrap().map(|file| file.unwrap().path());
    let mut errors = Vec::new();
    for path in files.filter(|path| path.file_stem().is_some_and(|stem| stem == "log")) {
        let log = fs::read_to_string(&path).unwrap();
        assert!(log.starts_with(&format!("=={}==", path.extension().unwrap().display())));
        errors.push(log.matches("Invalid free()").count());
    }
    errors.sort();
    assert_eq!(errors, [0, 1]);
}

#[test]
fn generated_suppressions_silence_the_next_run() {
    let place = Place::new();
    let log = place
        .valgrind("-q --leak-check=full --gen-suppressions=all ./mistakes overrun leak")
        .succeeds()
        .stderr;
    fs::write(
        place.path("known.supp"),
        log.lines().filter(|line| !line.starts_with("==")).collect::<Vec<_>>().join("\n"),
    )
    .unwrap();
    let again = place.valgrind(
        "--leak-check=full --error-exitcode=9 --suppressions=known.supp ./mistakes overrun leak",
    );
    again.succeeds().says("suppressed: 48 bytes in 6 blocks");
}

#[test]
fn the_xml_parses() {
    let place = Place::new();
    place
        .valgrind("--xml=yes --xml-file=log.xml ./mistakes wrong-size overrun leak <&>")
        .succeeds();
    let list = "import xml.etree.ElementTree as E; print(*(kind.text for kind in E.parse('log.xml').iter('kind')))";
    let kinds = place.tool("python3", "python3").args(["-c", list]).succeeds().stdout;
    assert_eq!(kinds, "MismatchedFree InvalidWrite Leak_DefinitelyLost\n");
}

#[test]
fn flags_that_cannot_be_honoured_are_named_or_refused() {
    let place = Place::new();
    place
        .valgrind("-q --track-origins=yes ./mistakes")
        .succeeds()
        .says("uninitialised values are not checked");
    for (flag, cause) in [
        ("--leak-chek=full", "does not know"),
        ("--leak-check=maybe", "expected one of"),
        ("--tool=massif", "memcheck only"),
        ("--xml=yes", "needs --xml-file"),
        ("--log-file=no/such/%p", "cannot write"),
        ("--log-fd=99", "descriptor 99"),
    ] {
        assert_eq!(
            place.valgrind(&format!("{flag} ./mistakes pause")).exits(2).says(cause).stdout,
            ""
        );
    }
}

#[test]
fn the_log_of_a_test_that_is_killed_holds_its_mistakes() {
    let place = Place::new();
    let mut command = place.valgrind("-q --log-file=log ./mistakes twice pause").command();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mistakes = || {
        fs::read_to_string(place.path("log")).map_or(0, |log| log.matches("Invalid free").count())
    };
    let mut looks = (0..600).inspect(|_| std::thread::sleep(Duration::from_millis(50)));
    assert!(looks.any(|_| mistakes() == 1));
    child.wait().unwrap();
    assert_eq!(mistakes(), 1);
}
