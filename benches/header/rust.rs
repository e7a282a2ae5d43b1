//! `opnew::Arena` beside bumpalo, in this process.

use allocator_api2::{alloc::Allocator, boxed::Box, vec::Vec};
use opnew_testkit::bench::{Options, Table, median};
use std::hint::black_box;
use std::time::Instant;

#[derive(Clone, Copy)]
struct Field<'a> {
    previous: Option<&'a Field<'a>>,
    text: &'a [u8],
}

/// Small values of fixed and of varying size, linked and then read.
fn values(arena: impl Allocator + Copy, request: usize) -> usize {
    let mut last = None;
    for index in 0..20 + request * 37 % 400 {
        let mut text = Vec::with_capacity_in(8 + index * 29 % 121, arena);
        text.push(index as u8);
        last = Some(&*Box::leak(Box::new_in(Field { previous: last, text: text.leak() }, arena)));
    }
    let fields = std::iter::successors(black_box(last), |field| field.previous);
    fields.map(|field| usize::from(field.text[0])).sum()
}

/// Vectors that grow from nothing.
fn vectors(arena: impl Allocator + Copy, request: usize) -> usize {
    let grown = |length: usize| {
        let mut numbers = Vec::new_in(arena);
        (0..length).for_each(|number| numbers.push(number));
        black_box(numbers).len()
    };
    (0..20).map(|index| grown((request + index * 13) % 100)).sum()
}

pub fn compare(options: &Options) {
    let requests = (100_000.0 * options.scale) as usize;
    macro_rules! time {
        ($arena:expr, $workload:ident) => {{
            let (mut arena, start) = ($arena, Instant::now());
            let serve = |request| {
                arena.reset();
                $workload(&arena, request)
            };
            ((0..requests).map(serve).sum::<usize>(), start.elapsed().as_secs_f64())
        }};
    }
    let mut seconds = Table::new("seconds", ["bumpalo", "opnew"]);
    macro_rules! row {
        ($workload:ident) => {
            let round =
                |_| [time!(bumpalo::Bump::new(), $workload), time!(opnew::Arena::new(), $workload)];
            let rounds: Vec<_> = (0..options.rounds).map(round).collect();
            assert!(rounds.iter().all(|[theirs, ours]| theirs.0 == ours.0));
            seconds.row(
                stringify!($workload),
                [0, 1].map(|who| median(rounds.iter().map(|round| round[who].1))),
            );
        };
    }
    row!(values);
    row!(vectors);
    println!("## Rust arenas\n\n{seconds:.3}\n{}", seconds.ratios("time / opnew's", "opnew"));
}
