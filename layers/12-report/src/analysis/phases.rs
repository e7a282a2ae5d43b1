//! Cuts the timeline into stretches with their own pattern of sizes, sites and growth.
//!
//! Each slot becomes a point that describes its pattern. The cuts minimise the weighted spread of
//! the points within the phases, plus a fixed price for each phase (optimal partitioning).

use super::Point;
use crate::stored::{Profile, Site};
use crate::units::share;
use opnew_format::profile::{LANES, SIZE_BUCKETS, Slot};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::Range;

const FEATURES: usize = SIZE_BUCKETS + LANES + 1;
/// Two halves of a run with nothing in common have a spread of 1.
const PRICE: f64 = 0.025;
/// Few allocations, or few samples, form patterns by chance. This over their number adds to the price.
const CHANCE: f64 = 30.0;
const MAX_PHASES: usize = 8;
/// Less than this is no pattern, such as the few blocks that libraries take at start-up.
const MIN_ALLOCATIONS: u64 = 16;
const MAX_LEADERS: usize = 3;
/// A leader is known to have made at least this share of a phase's allocations.
const LEADING_SHARE: f64 = 0.02;

pub(crate) struct Phase {
    pub start_ns: u64,
    pub end_ns: u64,
    /// All its slots in one.
    pub activity: Slot,
    pub highest_bytes: u64,
    /// The lines that stand out in it, as positions in the report.
    pub leaders: Vec<u32>,
}

pub(super) fn find(profile: &Profile, points: &[Point], line_of_site: &[u32]) -> Vec<Phase> {
    let slots = &profile.timeline;
    let ranges = cut(slots, profile.run.sample_interval);
    let phase = |range: &Range<usize>| {
        let mut activity = Slot::default();
        slots[range.clone()].iter().for_each(|slot| activity.absorb(slot));
        Phase {
            start_ns: if range.start == 0 { 0 } else { slots[range.start].start_ns },
            end_ns: slots
                .get(range.end)
                .map_or(profile.run.duration_ns.max(activity.end_ns), |next| next.start_ns),
            activity,
            highest_bytes: points[range.clone()]
                .iter()
                .map(|point| point.highest_bytes)
                .max()
                .unwrap_or(0),
            leaders: leaders(profile, &slots[range.clone()], line_of_site),
        }
    };
    ranges.iter().map(phase).collect()
}

/// Slots that only free stay with the phase before them, whose end they are.
fn cut(slots: &[Slot], sample_interval: u64) -> Vec<Range<usize>> {
    let active: Vec<usize> = (0..slots.len()).filter(|&at| slots[at].allocations > 0).collect();
    let sums = running_sums(slots, &active);
    let seen = |slot: &Slot| {
        slot.allocations.min(slot.bytes_allocated.checked_div(sample_interval).unwrap_or(u64::MAX))
    };
    let chance = CHANCE / slots.iter().map(seen).sum::<u64>().max(1) as f64;
    let prices = std::iter::successors(Some(PRICE + chance), |price| Some(price * 1.5));
    let starts =
        prices.map(|price| best_starts(&sums, price)).find(|starts| starts.len() <= MAX_PHASES);
    let mut edges: Vec<_> = starts
        .into_iter()
        .flatten()
        .map(|start| if start == 0 { 0 } else { active[start] })
        .collect();
    edges.push(slots.len());
    edges.windows(2).map(|edge| edge[0]..edge[1]).collect()
}

/// Weighted sums over the first so many slots.
#[derive(Clone, Copy)]
struct Sums {
    allocations: u64,
    weight: f64,
    squares: f64,
    features: [f64; FEATURES],
}

fn running_sums(slots: &[Slot], active: &[usize]) -> Vec<Sums> {
    let mut whole = Slot::default();
    slots.iter().for_each(|slot| whole.absorb(slot));
    // A stretch matters if it has many blocks, many bytes or much time.
    let busy_ns = |slot: &Slot| slot.end_ns - slot.start_ns;
    let all_busy_ns = active.iter().fold(0u64, |sum, &at| sum.saturating_add(busy_ns(&slots[at])));
    let mut sums =
        vec![Sums { allocations: 0, weight: 0.0, squares: 0.0, features: [0.0; FEATURES] }];
    for slot in active.iter().map(|&at| &slots[at]) {
        let shares = share(slot.allocations, whole.allocations)
            + share(slot.bytes_allocated, whole.bytes_allocated)
            + share(busy_ns(slot), all_busy_ns);
        let weight = shares / 3.0;
        let mut next = sums[sums.len() - 1];
        next.allocations += slot.allocations;
        next.weight += weight;
        for (sum, feature) in next.features.iter_mut().zip(features(slot)) {
            *sum += weight * feature;
            next.squares += weight * feature * feature;
        }
        sums.push(next);
    }
    sums
}

/// Square roots make the distance between two distributions Hellinger's.
fn features(slot: &Slot) -> impl Iterator<Item = f64> {
    let counts = slot.sizes.into_iter().chain(slot.lanes.map(|lane| lane.allocations));
    let kept = share(slot.allocations.saturating_sub(slot.frees), slot.allocations);
    counts.map(|count| share(count, slot.allocations).min(1.0).sqrt()).chain([kept])
}

/// Where the phases start, among the active slots.
fn best_starts(sums: &[Sums], price: f64) -> Vec<usize> {
    let slots = sums.len() - 1;
    // A slot that holds the end of one phase and the start of the next is no phase itself.
    let shortest = if slots >= 16 { 2 } else { 1 };
    // For the first `end` slots: the lowest cost, and where their last phase then starts.
    let mut best = vec![(0.0, 0)];
    for end in 1..=slots {
        let cost = |start: usize| {
            let is_phase = end - start >= shortest
                && sums[end].allocations - sums[start].allocations >= MIN_ALLOCATIONS;
            (
                if is_phase {
                    best[start].0 + spread(&sums[start], &sums[end]) + price
                } else {
                    f64::INFINITY
                },
                start,
            )
        };
        best.push((0..end).map(cost).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default());
    }
    let earlier = |&end: &usize| (end > 0).then(|| best[end].1);
    let mut starts: Vec<_> = std::iter::successors(earlier(&slots), earlier).collect();
    starts.reverse();
    starts
}

fn spread(before: &Sums, after: &Sums) -> f64 {
    let length: f64 =
        after.features.iter().zip(&before.features).map(|(a, b)| (a - b) * (a - b)).sum();
    (after.squares - before.squares - length / (after.weight - before.weight)).max(0.0)
}

/// The lanes' votes are a lower bound for each site, and so is the count of one that lies wholly within.
fn leaders(profile: &Profile, slots: &[Slot], line_of_site: &[u32]) -> Vec<u32> {
    let mut by_site = FxHashMap::<usize, u64>::default();
    for lane in slots.iter().flat_map(|slot| &slot.lanes) {
        *by_site.entry(lane.leader as usize).or_default() += u64::from(lane.lead);
    }
    let time = slots[0].start_ns..=slots[slots.len() - 1].end_ns;
    let mut by_line = FxHashMap::<u32, u64>::default();
    for (position, Site { usage, .. }) in profile.sites.iter().enumerate() {
        let is_within = time.contains(&usage.first_ns) && time.contains(&usage.last_ns);
        let known =
            if is_within { Some(&usage.counts.allocations) } else { by_site.get(&position) };
        if let Some(count) = known {
            *by_line.entry(line_of_site[position]).or_default() += count;
        }
    }
    let all = slots.iter().map(|slot| slot.allocations).sum();
    let mut leaders: Vec<_> =
        by_line.into_iter().filter(|&(_, count)| share(count, all) >= LEADING_SHARE).collect();
    leaders.sort_by_key(|&(line, count)| (Reverse(count), line));
    leaders.into_iter().take(MAX_LEADERS).map(|(line, _)| line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slots(patterns: &[(usize, usize, u64)]) -> Vec<Slot> {
        let each = patterns
            .iter()
            .flat_map(|&(length, kind, frees)| std::iter::repeat_n((kind, frees), length));
        let slot = |(start_ns, (kind, frees)): (u64, (usize, u64))| {
            let mut slot = Slot {
                start_ns,
                end_ns: start_ns + 1,
                allocations: 100,
                bytes_allocated: 100,
                frees,
                ..Slot::default()
            };
            (slot.sizes[kind], slot.lanes[kind].allocations) = (100, 100);
            slot
        };
        (0..).zip(each).map(slot).collect()
    }

    #[test]
    fn cuts_fall_where_sizes_or_growth_change() {
        assert_eq!(
            cut(&slots(&[(100, 1, 100), (20, 2, 100), (100, 1, 100)]), 0),
            [0..100, 100..120, 120..220]
        );
        assert_eq!(cut(&slots(&[(50, 1, 0), (50, 1, 100)]), 0), [0..50, 50..100]);
    }

    #[test]
    fn a_quick_alternation_is_one_phase() {
        assert_eq!(cut(&slots(&[(2, 1, 100), (2, 2, 100)].repeat(60)), 0).len(), 1);
        assert_eq!(cut(&[], 0), []);
    }
}
