//! Order, lifetimes, phases, types, exceptions and advice.

use crate::support::{Mark, Stored, build, case, list, number, sum};
use opnew_testkit::{Build, Link, Run, Toolchain};
use serde_json::{Value, json};

fn pattern(name: &str) -> Value {
    Stored::of(case("patterns.cpp", &[name])).json()
}

fn mark(name: &str) -> Mark {
    Mark::new("patterns.cpp", name)
}

#[test]
fn the_order_of_release_is_recognised() {
    let report = pattern("orders");
    let expected = json!({
        "lifo": "lifo", "fifo": "fifo", "shuffled": "random", "queue": "fifo", "kept": null,
        "temporary": "lifo", "stack per thread": "lifo",
    });
    for (name, order) in expected.as_object().unwrap() {
        assert_eq!(&mark(name).site(&report)["order"], order, "{name}");
    }
    assert_eq!(
        ["temporary", "queue"].map(|name| &mark(name).site(&report)["temporary"]),
        [1000, 0]
    );
}

#[test]
fn lifetimes_threads_growth_and_residence_are_measured() {
    let report = pattern("lifetimes");
    let long = mark("long").site(&report);
    assert_eq!(sum(list(&long["lifetimes"]), "count"), 10);
    assert!(
        long["lifetimes"][0]["under_seconds"].as_f64().is_none_or(|limit| limit >= 0.1),
        "{long}"
    );
    assert_eq!(long["freed_by_other_thread"], 0);
    assert_eq!(mark("handed over").site(&report)["freed_by_other_thread"], 500);
    let growing = mark("realloc").sites(&report);
    assert_eq!(
        ["allocations", "outgrown", "bytes_outgrown"].map(|field| sum(growing.clone(), field)),
        [100, 99, 4_950_000]
    );
    let resident = number(&report["processes"][0]["peak_resident_bytes"]);
    assert!(
        number(&report["peak_bytes"]) > 64 << 20 && (8 << 20..20 << 20).contains(&resident),
        "{resident}"
    );
}

#[test]
fn phases_follow_the_program() {
    assert_eq!(list(&pattern("steady")["phases"]).len(), 1);

    let report = pattern("phases");
    let phases = list(&report["phases"]);
    assert_eq!(report["allocations"], sum(phases, "allocations"));
    let commonest = |phase: &Value| {
        list(&phase["sizes"])
            .iter()
            .max_by_key(|bucket| number(&bucket["count"]))
            .map(|bucket| number(&bucket["up_to_bytes"]))
    };
    assert_eq!(phases.iter().filter_map(commonest).collect::<Vec<_>>(), [32, 4096, 256]);
    assert!(phases.windows(2).all(|pair| pair[0]["end_seconds"] == pair[1]["start_seconds"]));
    assert_eq!(
        (&phases[0]["start_seconds"], &phases[2]["end_seconds"]),
        (&json!(0.0), &report["seconds"])
    );
}

#[test]
fn blocks_have_the_type_that_they_were_built_as() {
    let expected = json!({
        "derived": "geo::Mesh<3>", "short-lived": "geo::Mesh<4>", "two bases": "Both", "reused storage": null,
        "immortal": "geo::Mesh<5>", "array": "geo::Mesh<6>", "plain": "Plain", "shared": "geo::Mesh<7>",
        "unique": "Record", "elements": "int", "string": "std::string", "first member": "Holder", "scalar": "int",
        "mixed": null,
    });
    for (toolchain, level) in Toolchain::RUNTIMES
        .into_iter()
        .flat_map(|toolchain| [(toolchain, "-O0"), (toolchain, "-O2")])
    {
        let program = build("objects.cpp").toolchain(toolchain).flags([level]).compile();
        let report = Stored::of(Run::new(program).arg("types")).json();
        for (name, class) in expected.as_object().unwrap() {
            assert_eq!(
                &Mark::new("objects.cpp", name).site(&report)["type"],
                class,
                "{name}, {toolchain:?} {level}"
            );
        }
    }
}

#[test]
fn a_stripped_program_still_tells_its_classes() {
    let program = build("objects.cpp").link_flags(["-s"]).compile();
    let report = Stored::of(Run::new(program).arg("types")).json();
    for (class, blocks) in [("geo::Mesh<3>", 100), ("Both", 100), ("geo::Mesh<5>", 1)] {
        assert_eq!(
            sum(
                list(&report["types"]).iter().filter(|group| group["type"] == class),
                "allocations"
            ),
            blocks,
            "{class}"
        );
    }
    let innermost = &report["sites"][0]["stack"][0];
    assert!(
        innermost["function"].is_null()
            && innermost["line"].is_null()
            && innermost["module"].is_string()
    );
}

#[test]
fn exceptions_are_counted_by_type_throw_and_catch() {
    for toolchain in Toolchain::RUNTIMES {
        let program = build("objects.cpp").toolchain(toolchain).compile();
        let stored = Stored::new();
        // Sampling thins out allocations only.
        stored.profiler(&["--sample", "1M"], Run::new(program).arg("exceptions")).succeeds();
        let report = stored.json();
        let [timeout, int] = list(&report["throws"]) else { panic!("{}", report["throws"]) };
        for (throw, name, count, line, handlers) in [
            (timeout, "app::Timeout", 75, "throw timeout", &["retry(int)", "exceptions()"][..]),
            (int, "int", 25, "throw int", &["exceptions()"]),
        ] {
            assert_eq!((&throw["type"], &throw["count"]), (&json!(name), &json!(count)));
            assert_eq!(throw["stack"][0]["line"], Mark::new("objects.cpp", line).line);
            let catches = list(&throw["catches"]);
            assert!(
                catches.iter().map(|catch| &catch["stack"][0]["function"]).eq(handlers),
                "{throw}"
            );
            assert!(catches.iter().all(|catch| catch["count"] == count));
        }
    }
}

#[test]
fn advice_names_the_line_and_is_ranked_by_weight() {
    let report = pattern("advice");
    let given: Vec<_> = list(&report["advice"])
        .iter()
        .map(|advice| (advice["kind"].as_str().unwrap(), number(&advice["places"][0]["line"])))
        .collect();
    let expected = [
        ("arena", "batch"),
        ("pooled", "churn"),
        ("allocator", "nodes"),
        ("reserve", "grown"),
        ("reuse", "scratch"),
    ];
    assert_eq!(given, expected.map(|(kind, name)| (kind, mark(name).line)));
    assert_eq!(report["advice"][1]["action"], "derive Message from opnew::pooled<Message>");
    assert_eq!(pattern("nothing-to-advise")["advice"], json!([]));
}

#[test]
fn blocks_of_a_linked_opnew_are_seen_one_by_one() {
    for (link, flags) in
        [(Link::Shared, &[][..]), (Link::Archive, &[]), (Link::Shared, &["--sample", "1"])]
    {
        let stored = Stored::new();
        stored.profiler(flags, Run::new(build("linked.cpp").link(link).compile())).succeeds();
        let report = stored.json();
        for name in ["pooled", "arena", "heap", "plain"] {
            let mut sites = Mark::new("linked.cpp", name).sites(&report);
            // An arena also allocates the list of its objects.
            sites.retain(|site| site["largest_bytes"] == 64);
            assert_eq!(
                ["allocations", "live_bytes_at_exit"].map(|field| sum(sites.clone(), field)),
                [1000, 0],
                "{name}, {link:?}"
            );
        }
    }
}

#[test]
fn an_exception_that_was_never_thrown_counts_when_it_is_rethrown() {
    let report = Stored::of(case("objects.cpp", &["made-exceptions"])).json();
    for (name, count) in [("int", 1), ("unsigned int", 10)] {
        let throw = list(&report["throws"]).iter().find(|throw| throw["type"] == name).expect(name);
        assert_eq!([number(&throw["count"]), sum(list(&throw["catches"]), "count")], [count; 2]);
    }
}

#[test]
fn advice_asks_for_nothing_impossible() {
    let text = "#include <memory>\n#include <vector>\nstruct Node { long value; };\nvoid* volatile sink;\n\
        int main() {\n for (int i = 0; i < 5000; ++i) {\n\
        int* number = new int; sink = number;\n\
        auto* list = new std::vector<int>; sink = list;\n\
        auto shared = std::make_shared<Node>(); sink = shared.get();\n\
        sink = new char; delete number; delete list; } }\n";
    let report = Stored::of(Run::new(Build::from_text("advice.cpp", text).compile())).json();
    let kinds: Vec<_> = list(&report["advice"]).iter().map(|advice| &advice["kind"]).collect();
    assert_eq!(kinds, ["allocator"], "{}", report["advice"]);
}
