//! `opnew trace`, and the examples that `docs/trace.md` walks through.

use crate::support::{Mark, case};
use opnew_testkit::{Build, Run, Toolchain, repo, scratch};
use std::fs;

const EXAMPLES: [&str; 5] = [
    "throwing_constructor",
    "half_built_array",
    "throwing_destructor",
    "new_handler_loop",
    "exception_ptr",
];

/// The trace and the program's own output, in the order of writing.
fn session(example: &str, toolchain: Toolchain) -> String {
    let program = Build::new(format!("examples/trace/{example}.cpp"))
        .toolchain(toolchain)
        .flags(["-O0"])
        .compile();
    let merging_shell = Run::new("sh").args(["-c", "\"$@\" 2>&1", "sh"]);
    let traced = Run::under(["trace"], "stdbuf").arg("-oL").arg(program).wrapped_in(&merging_shell);
    traced.dir(repo("examples/trace")).succeeds().stdout
}

#[test]
fn the_examples_print_what_the_manual_shows() {
    let manual = fs::read_to_string(repo("docs/trace.md")).unwrap();
    for example in EXAMPLES {
        let (_, rest) = manual
            .split_once(&format!("$ opnew trace -- ./{example}\n"))
            .expect("the manual shows it");
        let shown = &rest[..rest.find("```").unwrap()];
        for toolchain in Toolchain::RUNTIMES {
            assert_eq!(session(example, toolchain), shown, "{example}, {toolchain:?}");
        }
    }
}

fn trace(flags: &[&str], run: Run) -> Vec<String> {
    let tool = Run::opnew(["trace"]).args(flags).arg("--");
    run.wrapped_in(&tool).succeeds().stderr.lines().map(str::to_owned).collect()
}

#[test]
fn every_form_is_spelled_out() {
    let lines =
        trace(&["--events", "new,malloc", "--in", "forms()"], case("objects.cpp", &["forms"]));
    let events: Vec<_> = lines
        .iter()
        .map(|line| {
            line.split("  at ").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
        })
        .collect();
    let expected = [
        "T1 new #1 Wide, 64 B, aligned to 64, nothrow",
        "T1 delete #1 Wide, 64 B, sized, aligned to 64",
        "T1 new[] #2 Wide, 256 B, aligned to 64",
        "T1 delete[] #2 Wide, 256 B = 64 B cookie + 3 × 64 B, sized, aligned to 64",
        "T1 new[] #3 long, 24 B",
        "T1 delete[] #3 long, 24 B",
        "T1 malloc #4 10 B",
        "T1 free #4 10 B",
        "T1 realloc #5 20 B",
        "T1 free #5 20 B",
    ];
    assert_eq!(events, expected);
}

#[test]
fn filters_follow_a_block_or_an_exception_to_its_end() {
    let meshes = trace(&["--type", "Mesh<3>"], case("objects.cpp", &["types"]));
    assert_eq!(meshes.len(), 200);
    assert!(
        meshes[0].contains(&format!("objects.cpp:{}", Mark::new("objects.cpp", "derived").line))
            && meshes[100].contains("delete")
    );
    assert_eq!(trace(&["--min-size", "3K"], case("objects.cpp", &["types"])).len(), 2);
    assert_eq!(
        trace(&["--events", "throw", "--type", "int"], case("objects.cpp", &["exceptions"])).len(),
        3 * 25
    );
    assert_eq!(trace(&["--in", "no_such_function"], case("patterns.cpp", &["advice"])), [""; 0]);
}

#[test]
fn children_and_threads_are_told_apart() {
    let folder = scratch();
    let file = folder.path().join("trace");
    assert_eq!(
        trace(
            &["--events", "malloc", "--min-size", "1000", "-o", file.to_str().unwrap()],
            case("processes.cpp", &["family"])
        ),
        [""; 0]
    );
    let text = fs::read_to_string(file).unwrap();
    assert_eq!(
        text.lines().filter(|line| line.starts_with('P') && line.contains("10000 B")).count(),
        300
    );

    let lines =
        trace(&["--events", "malloc", "--in", "lifetimes"], case("patterns.cpp", &["lifetimes"]));
    let of_64_bytes = |start: &str| {
        lines.iter().filter(|line| line.starts_with(start) && line.contains(" 64 B")).count()
    };
    assert_eq!([of_64_bytes("T2  malloc"), of_64_bytes("T1  free")], [500, 510]);
}

#[test]
fn the_status_is_the_programs() {
    case("processes.cpp", &["ending", "_exit"]).wrapped_in(&Run::opnew(["trace", "--"])).exits(7);
}

#[test]
fn a_trace_that_cannot_be_written_is_a_failure() {
    let tracer = Run::opnew(["trace", "-o", "/dev/full", "--"]);
    case("objects.cpp", &["forms"]).wrapped_in(&tracer).exits(2).says("No space");
}
