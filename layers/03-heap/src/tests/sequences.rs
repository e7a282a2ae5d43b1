//! Random sequences of operations, with the heap checked against the model after every step.

use super::churn;
use super::model::{Model, Request, SEPARATE_HEAPS, Source};
use opnew_options::{HugePages, Options};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use std::time::Duration;

/// A burst of allocations stops at this many bytes.
const BURST_BYTES: usize = 6 << 20;

#[derive(Clone, Debug)]
enum Step {
    Allocate(Request),
    Burst(Request, usize),
    /// One block is taken and released often enough for the thread to cache even a large one.
    Churn(Request),
    Resize(Index, Vec<usize>),
    Release {
        block: Index,
        wipe: bool,
    },
    ReleaseEveryNth(usize),
    Reset(usize),
    Purge,
    OnNewThread(Vec<Step>),
}

/// Mostly small, and often right at a power of two, where the heap's ways change.
fn size() -> impl Strategy<Value = usize> {
    let near = |powers: core::ops::Range<u32>| {
        (powers, 0..3usize).prop_map(|(power, step)| (1 << power) + step - 1)
    };
    prop_oneof![
        60 => 0..1100usize,
        30 => 1100..140_000usize,
        30 => 140_000..5_000_000usize,
        40 => near(4..23),
        3 => near(23..29),
    ]
}

fn request() -> impl Strategy<Value = Request> {
    let power = prop_oneof![30 => 0..5u32, 10 => 5..23u32, 1 => 23..30u32];
    let separate = (0..SEPARATE_HEAPS).prop_map(Source::Separate);
    let source = prop_oneof![3 => Just(Source::Plain), 2 => Just(Source::Zeroed), 1 => separate];
    (size(), power, source).prop_map(|(size, power, source)| Request {
        size,
        align: 1 << power,
        source,
    })
}

fn step_on_one_thread() -> impl Strategy<Value = Step> {
    let sizes = prop::collection::vec(size(), 1..4);
    prop_oneof![
        10 => request().prop_map(Step::Allocate),
        4 => (request(), 2..2000usize).prop_map(|(request, count)| Step::Burst(request, count)),
        2 => request().prop_map(Step::Churn),
        8 => (any::<Index>(), sizes).prop_map(|(block, sizes)| Step::Resize(block, sizes)),
        6 => any::<(Index, bool)>().prop_map(|(block, wipe)| Step::Release { block, wipe }),
        4 => (1..4usize).prop_map(Step::ReleaseEveryNth),
        1 => (0..SEPARATE_HEAPS).prop_map(Step::Reset),
        1 => Just(Step::Purge),
    ]
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let threaded = prop::collection::vec(step_on_one_thread(), 1..8).prop_map(Step::OnNewThread);
    prop::collection::vec(prop_oneof![9 => step_on_one_thread(), 1 => threaded], 1..60)
}

fn options() -> impl Strategy<Value = (Duration, HugePages)> {
    let delays = vec![Duration::ZERO, Options::DEFAULT.purge_delay];
    (select(delays), select(vec![HugePages::Auto, HugePages::Always, HugePages::Never]))
}

fn apply(model: &mut Model, step: &Step) {
    let addresses = model.addresses();
    match step {
        Step::Resize(..) | Step::Release { .. } if addresses.is_empty() => {}
        Step::Allocate(request) => model.allocate(*request),
        Step::Burst(request, count) => {
            let fitting = BURST_BYTES / request.size.max(request.align);
            (0..fitting.min(*count)).for_each(|_| model.allocate(*request));
        }
        Step::Churn(request) => churn(request.size.min(2 << 20), request.align.min(2 << 20), 200),
        Step::Resize(block, sizes) => {
            sizes
                .iter()
                .fold(*block.get(&addresses), |block, &size| model.resize(block, size.max(1)));
        }
        Step::Release { block, wipe } => model.release(*block.get(&addresses), *wipe),
        Step::ReleaseEveryNth(stride) => {
            addresses.iter().step_by(*stride).for_each(|&block| model.release(block, false));
        }
        Step::Reset(heap) => model.reset(*heap),
        Step::Purge => {
            crate::purge();
            assert_eq!(crate::usage().retained, 0);
        }
        // Unlike the end of the scope, `join` waits for the thread's destructors.
        Step::OnNewThread(steps) => std::thread::scope(|scope| {
            scope.spawn(|| steps.iter().for_each(|step| apply(model, step))).join().unwrap();
        }),
    }
    model.validate();
}

#[test]
fn the_heap_keeps_its_promises_and_invariants() {
    let _alone = super::alone();
    // The heap outlives each case, so a failure cannot be shrunk. PROPTEST_CASES runs more of them.
    let config = Config { failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::default()));
    let outcome = runner.run(&(options(), steps()), |((purge_delay, huge_pages), steps)| {
        crate::configure(&Options { purge_delay, huge_pages, ..Options::DEFAULT });
        let mut model = Model::new();
        steps.iter().for_each(|step| apply(&mut model, step));
        model.finish();
        Ok(())
    });
    outcome.unwrap();
}
