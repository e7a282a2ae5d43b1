//! Runs a program with and without opnew, and requires the same of both.

use opnew_testkit::{Build, Outcome, Run, Toolchain};

pub fn source(name: &str) -> String {
    format!("tests/throw/programs/{name}")
}

pub fn build(name: &str, toolchain: Toolchain) -> Build {
    Build::new(source(name)).toolchain(toolchain)
}

pub fn counted(run: &Run) -> Run {
    run.clone().env("OPNEW_STATS", "1")
}

/// The outcome of `ours`, with counters, once it has agreed with `stock` with and without them.
#[track_caller]
pub fn agree(stock: &Run, ours: &Run) -> Outcome {
    let expected = stock.output();
    assert!(!expected.stdout.is_empty() && expected.signal().is_none(), "no use: {expected}");
    let [_, outcome] = [ours.clone(), counted(ours)].map(|run| {
        let outcome = run.output();
        let mut pairs = expected.stdout.lines().zip(outcome.stdout.lines()).enumerate();
        if let Some((line, (stock, ours))) = pairs.find(|(_, (stock, ours))| stock != ours) {
            panic!("line {} of {run} is {ours:?}, and without opnew {stock:?}", line + 1);
        }
        assert!(
            outcome.stdout == expected.stdout,
            "one of these ends early:\n{outcome}\n{expected}"
        );
        assert!(outcome.status == expected.status, "{outcome}\n{expected}");
        outcome
    });
    outcome
}

#[track_caller]
pub fn agrees_preloaded(stock: &Run) -> Outcome {
    agree(stock, &stock.clone().preloaded())
}

#[track_caller]
pub fn assert_all_fast(outcome: &Outcome) {
    let fallbacks = outcome.stat("throws_fallback") + outcome.stat("resumes_fallback");
    assert!(outcome.stat("throws_fast") > 0 && fallbacks == 0, "{}", outcome.stderr);
}

/// Each case of a program, with the counter that it should raise.
pub fn cases(program: &Run) -> Vec<(String, String)> {
    let listing = program.succeeds().stdout;
    let pairs = listing.lines().filter_map(|line| line.split_once(' '));
    let cases: Vec<_> = pairs.map(|(name, counter)| (name.into(), counter.into())).collect();
    assert!(!cases.is_empty(), "{program} has no cases");
    cases
}

/// Every case agrees, and takes the path that it names.
pub fn cases_agree(stock: &Run, ours: &Run) {
    for (name, counter) in cases(stock) {
        let outcome = agree(&stock.clone().arg(&name), &ours.clone().arg(&name));
        assert!(outcome.stat(&counter) > 0, "no {counter} in {outcome}");
        if counter == "throws_fast" {
            let fallbacks = outcome.stat("throws_fallback") + outcome.stat("resumes_fallback");
            assert!(fallbacks == 0, "{outcome}");
        }
    }
}

pub fn cases_agree_preloaded(program: &Build) {
    let stock = Run::new(program.compile());
    cases_agree(&stock, &stock.clone().preloaded());
}
