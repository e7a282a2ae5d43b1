//! What to change, where the figures show that it would pay.

use super::{Line, Report, short_name};
use crate::collect::is_scalar;
use crate::stored::{Owner, Usage};
use crate::units::{bytes, count, duration, percent, share};
use opnew_format::profile::Origin;
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};

/// Advice must concern this share of the run's allocations or bytes,
const MIN_WEIGHT: f64 = 0.01;
/// and this many blocks or this many copied bytes.
const MIN_BLOCKS: u64 = 1000;
const MIN_COPIED_BYTES: u64 = 256 << 10;
/// Pools and arenas gain nothing on larger blocks.
const SMALL: u64 = 512;
/// An arena needs at least this many blocks to die together.
const MIN_BURST: u64 = 100;

const GROWING_CONTAINERS: [&str; 3] = ["vector<", "basic_string<", "unordered_"];
const NODE_CONTAINERS: [&str; 8] = [
    "_Rb_tree<",
    "__tree<",
    "_Hashtable<",
    "__hash_table<",
    "list<",
    "allocate_shared",
    "make_shared",
    "__shared_count<",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Remedy {
    Reserve,
    Arena,
    Pooled,
    Allocator,
    Reuse,
}

pub(crate) struct Advice {
    pub remedy: Remedy,
    /// The share of the run's allocations, or of its bytes, that the change concerns.
    pub weight: f64,
    /// Positions in the report, the heaviest first.
    pub lines: Vec<u32>,
    pub action: String,
    pub evidence: String,
}

pub(super) fn give(report: &Report) -> Vec<Advice> {
    let mut advice = Vec::new();
    let mut batches = BTreeMap::<_, Vec<u32>>::new();
    for (position, line) in (0..).zip(&report.lines) {
        if line.place.is_none_or(|place| place.frame.owner == Owner::Runtime)
            || matches!(line.origin, Origin::Pool | Origin::Region)
        {
            continue;
        }
        if let Some(reserve) = reserve(report, position, line) {
            advice.push(reserve);
        } else if dies_in_batches(&line.usage) {
            batches.entry(phases_of(report, &line.usage)).or_default().push(position);
        } else {
            advice.extend(for_busy_line(report, position, line));
        }
    }
    advice.extend(batches.into_iter().filter_map(|(phases, lines)| arena(report, phases, lines)));
    advice.retain(|advice| advice.weight >= MIN_WEIGHT);
    advice.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    advice
}

fn reserve(report: &Report, position: u32, line: &Line) -> Option<Advice> {
    let (counts, total) = (&line.usage.counts, &report.total.counts);
    let is_much = counts.outgrown >= MIN_BLOCKS
        || counts.outgrown >= 8 && counts.bytes_outgrown >= MIN_COPIED_BYTES;
    if !is_much || share(counts.outgrown, counts.allocations) < 0.4 {
        return None;
    }
    let action = match line.origin {
        Origin::New if passes_through(report, line, &GROWING_CONTAINERS) => {
            "call reserve before filling this container"
        }
        Origin::Realloc => "start this buffer at its final size, or grow it in larger steps",
        _ => return None,
    };
    Some(Advice {
        remedy: Remedy::Reserve,
        weight: share(counts.outgrown, total.allocations)
            .max(share(counts.bytes_outgrown, total.bytes_allocated)),
        lines: vec![position],
        action: action.to_owned(),
        evidence: format!(
            "it outgrew {} of {} blocks, {} in all, and reached {}",
            count(counts.outgrown),
            count(counts.allocations),
            bytes(counts.bytes_outgrown),
            bytes(line.usage.largest)
        ),
    })
}

fn for_busy_line(report: &Report, position: u32, line: &Line) -> Option<Advice> {
    let (usage, counts) = (&line.usage, &line.usage.counts);
    if counts.frees < MIN_BLOCKS || counts.frees < counts.allocations / 2 {
        return None;
    }
    let is_small_object =
        line.origin == Origin::New && usage.smallest == usage.largest && usage.largest <= SMALL;
    let churn = || {
        format!(
            "{} blocks of {}, {} of them freed",
            count(counts.allocations),
            bytes(usage.largest),
            percent(share(counts.frees, counts.allocations))
        )
    };
    let class = report.profile.text(line.type_name).map(short_name);
    let can_derive =
        class.as_deref().is_none_or(|class| !class.starts_with("std::") && !is_scalar(class));
    let (remedy, action, evidence) = if is_small_object
        && can_derive
        && is_new_expression(report, line)
    {
        let action = class.map_or(
            "derive the class T that is built here from opnew::pooled<T>".to_owned(),
            |class| format!("derive {class} from opnew::pooled<{class}>"),
        );
        (Remedy::Pooled, action, churn())
    } else if is_small_object && passes_through(report, line, &NODE_CONTAINERS) {
        (
            Remedy::Allocator,
            "give this container, or allocate_shared, an opnew::allocator".to_owned(),
            churn(),
        )
    } else if share(counts.temporary, counts.allocations) >= 0.8 {
        let evidence = format!(
            "{} of {} blocks were freed before their thread allocated again",
            count(counts.temporary),
            count(counts.allocations)
        );
        (Remedy::Reuse, "keep one buffer and reuse it, or put it on the stack".to_owned(), evidence)
    } else {
        return None;
    };
    Some(Advice {
        remedy,
        weight: share(counts.frees, report.total.counts.allocations),
        lines: vec![position],
        action,
        evidence,
    })
}

/// Small blocks that are nearly all freed, in long runs that mostly leave none alive.
fn dies_in_batches(usage: &Usage) -> bool {
    let counts = &usage.counts;
    share(counts.frees, counts.allocations) >= 0.9
        && counts.bytes_allocated / counts.allocations <= SMALL
        && counts.frees / counts.bursts.max(1) >= MIN_BURST
        && counts.drains >= counts.bursts.div_ceil(2).max(1)
}

/// The first and the last phase in which a line allocates. A cut is only as exact as a slot is
/// short, so the outermost twentieth of the line's time does not count.
fn phases_of(report: &Report, usage: &Usage) -> [usize; 2] {
    let margin = usage.last_ns.saturating_sub(usage.first_ns) / 20;
    [usage.first_ns + margin, usage.last_ns - margin]
        .map(|time| report.phases.partition_point(|phase| phase.start_ns <= time).saturating_sub(1))
}

fn arena(report: &Report, [first, last]: [usize; 2], mut lines: Vec<u32>) -> Option<Advice> {
    let mut usage = Usage::default();
    lines.iter().for_each(|&line| usage.add(&report.lines[line as usize].usage));
    let counts = Some(&usage.counts).filter(|counts| counts.frees >= MIN_BLOCKS)?;
    // One line of source may build several types.
    let mut places = HashSet::new();
    lines.retain(|&line| places.insert(report.places.location(report.lines[line as usize].place)));
    let when = if first == last {
        format!("phase {}", first + 1)
    } else {
        format!("phases {} to {}", first + 1, last + 1)
    };
    Some(Advice {
        remedy: Remedy::Arena,
        weight: share(counts.frees, report.total.counts.allocations),
        lines,
        action: format!("build these objects of {when} in an opnew::arena, and reset it"),
        evidence: format!(
            "{} small blocks, made from {} to {}, were freed in runs of {}",
            count(counts.allocations),
            duration(usage.first_ns),
            duration(usage.last_ns),
            count(counts.frees / counts.bursts.max(1))
        ),
    })
}

/// The functions of the standard library between a line and the allocator, on its busiest stack.
fn library_calls<'a>(report: &Report<'a>, line: &Line) -> impl Iterator<Item = &'a str> {
    let profile = report.profile;
    let frames = profile.frames_of(profile.sites[line.sites[0] as usize].stack);
    frames
        .take_while(|frame| frame.owner == Owner::Runtime)
        .map(|frame| profile.text(frame.function).unwrap_or_default())
}

fn passes_through(report: &Report, line: &Line, classes: &[&str]) -> bool {
    let class =
        |function: &'_ str| function.split_inclusive('<').next().unwrap_or_default().to_owned();
    library_calls(report, line)
        .map(class)
        .any(|name| classes.iter().any(|class| name.contains(class)))
}

/// Without debug information, a container or `make_shared` may be inlined into what looks like the line's own call.
fn is_new_expression(report: &Report, line: &Line) -> bool {
    let is_understood = line.place.is_some_and(|place| place.frame.line.is_some());
    let profile = report.profile;
    let innermost = profile
        .frames_of(profile.sites[line.sites[0] as usize].stack)
        .find(|frame| frame.owner != Owner::Runtime);
    is_understood
        && innermost.is_some_and(|frame| frame.owner == Owner::Program)
        && library_calls(report, line).all(|function| function.contains("::make_unique"))
}
