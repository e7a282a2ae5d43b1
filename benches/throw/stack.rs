//! The time to take the innermost twenty frames of a stack.

use opnew_testkit::bench::{Table, median};
use opnew_unwind::{Frame, Walker};
use std::hint::black_box;
use std::time::Instant;

const FRAMES: usize = 20;
const BATCH: u32 = 20_000;

type Stack = [usize; FRAMES];

#[inline(never)]
fn with_walker(stack: &mut Stack) {
    // SAFETY: the frame is this function's.
    let walker = unsafe { Walker::new(Frame::here()) };
    stack.iter_mut().zip(walker).for_each(|(slot, pc)| *slot = pc);
}

#[inline(never)]
fn with_backtrace(stack: &mut Stack) {
    // SAFETY: there is room for that many addresses.
    black_box(unsafe { libc::backtrace(stack.as_mut_ptr().cast(), FRAMES as _) });
}

#[inline(never)]
fn time(capture: fn(&mut Stack)) -> (f64, Stack) {
    let (start, mut stack) = (Instant::now(), [0; FRAMES]);
    for _ in 0..BATCH {
        black_box(capture)(&mut stack);
    }
    (start.elapsed().as_secs_f64() * 1e9 / f64::from(BATCH), stack)
}

/// Each `LEVEL` is a function of its own.
#[inline(never)]
fn nested<const LEVEL: usize>(inner: &dyn Fn() -> (f64, Stack)) -> (f64, Stack) {
    black_box((LEVEL, black_box(inner)())).1
}

macro_rules! within_levels {
    ([] $body:expr) => { $body };
    ([$level:literal $($rest:literal)*] $body:expr) => {
        nested::<$level>(&|| black_box(within_levels!([$($rest)*] $body)))
    };
}

pub fn race(rounds: usize) {
    let deep = |capture| within_levels!([0 1 2 3 4 5 6 7 8 9] time(capture));
    let rounds: Vec<_> = (0..rounds).map(|_| [with_walker, with_backtrace].map(deep)).collect();
    let [(_, ours), (_, theirs)] = rounds[0];
    assert_eq!(ours[1..], theirs[1..]);
    let times = [0, 1].map(|column| median(rounds.iter().map(|round| round[column].0)));
    let mut table = Table::new("ns for each stack", ["opnew", "backtrace"]);
    table.row("20 frames", times);
    println!("## stack\n\n{:.1}", table.with_column("times faster", |times| times[1] / times[0]));
}
