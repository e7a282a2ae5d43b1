//! The report for scripts.

use crate::{MISTAKES, build, check_json, kinds, line_of, mistakes};
use opnew_testkit::{Link, Run, Toolchain, repo};
use serde_json::{Value, json};

#[test]
fn a_finding_has_its_three_stacks() {
    let (_, report) = check_json(&[], &Run::new(mistakes()).args(["twice", "twice"]));
    assert_eq!((&report["version"], kinds(&report)), (&json!(1), vec!["double-delete"]));
    let finding = &report["findings"][0];
    assert_eq!((&finding["count"], &finding["bytes"]), (&json!(2), &json!(4)));
    for (stack, comment) in
        [("stack", "second delete"), ("freed", "first delete"), ("allocated", "number allocated")]
    {
        let frames = finding[stack].as_array().unwrap();
        let functions: Vec<_> = frames.iter().map(|frame| &frame["function"]).collect();
        assert_eq!(functions, ["twice()", "main"]);
        assert_eq!(frames[0]["line"], line_of(MISTAKES, comment));
        assert_eq!(frames[0]["file"], json!(repo(MISTAKES)));
        assert_eq!(frames[0]["module"], json!(mistakes()));
    }
}

#[test]
fn what_is_unknown_is_null() {
    let stripped = build(Toolchain::Gcc).link_flags(["-s"]).compile();
    let (_, report) = check_json(&[], &Run::new(stripped).arg("invalid"));
    let finding = &report["findings"][0];
    let frame = &finding["stack"][0];
    let unknown = [
        finding.get("allocated"),
        finding.get("freed"),
        frame.get("function"),
        frame.get("file"),
        frame.get("line"),
    ];
    assert_eq!(unknown, [Some(&Value::Null); 5]);
}

#[test]
fn leaks_come_last_and_largest_first_with_each_byte_once() {
    let (_, report) = check_json(&[], &Run::new(mistakes()).args(["leak", "big-leak", "invalid"]));
    assert_eq!(kinds(&report), ["invalid-delete", "leak", "leak"]);
    let leak = |index: usize| {
        (report["findings"][index]["bytes"].as_u64(), report["findings"][index]["count"].as_u64())
    };
    assert_eq!([leak(1), leak(2)], [(Some(5000), Some(1)), (Some(48), Some(3))]);
}

#[test]
fn the_frames_of_a_linked_opnew_are_left_out() {
    for link in [Link::Shared, Link::Archive] {
        let (outcome, report) =
            check_json(&[], &Run::new(build(Toolchain::Gcc).link(link).compile()).arg("twice"));
        for stack in ["stack", "allocated", "freed"] {
            assert_eq!(report["findings"][0][stack][0]["function"], "twice()", "{outcome}");
        }
    }
}

#[test]
fn a_crash_is_listed_apart_and_keeps_the_findings_before_it() {
    let (outcome, report) = check_json(&[], &Run::new(mistakes()).args(["twice", "crash"]));
    assert_eq!(
        (outcome.status.code(), kinds(&report)),
        (Some(crate::FOUND), vec!["double-delete"])
    );
    assert_eq!(report["crashes"][0]["signal"], "SIGSEGV");
    assert_eq!(report["crashes"][0]["stack"][0]["line"], line_of(MISTAKES, "crashes"));
}
