//! Histograms and the timeline, in a few characters.

use crate::analysis::Point;
use crate::units::{bytes, duration, percent, share};
use opnew_format::profile::{lifetime_limit, size_limit};
use std::cmp::Reverse;

pub(super) fn size_label(bucket: usize) -> String {
    size_limit(bucket).map_or("larger".to_owned(), |limit| format!("≤{}", bytes(limit)))
}

pub(super) fn lifetime_label(bucket: usize) -> String {
    lifetime_limit(bucket).map_or("longer".to_owned(), |limit| format!("<{}", duration(limit)))
}

pub(super) fn median(histogram: &[u64]) -> Option<usize> {
    let mut rest = histogram.iter().sum::<u64>().checked_sub(1)? / 2;
    histogram.iter().position(|&count| rest.checked_sub(count).map(|less| rest = less).is_none())
}

/// The fullest buckets, in their own order.
pub(super) fn commonest(histogram: &[u64], label: impl Fn(usize) -> String) -> String {
    let total = histogram.iter().sum();
    let mut buckets: Vec<_> =
        (0..histogram.len()).filter(|&bucket| share(histogram[bucket], total) >= 0.01).collect();
    buckets.sort_by_key(|&bucket| Reverse(histogram[bucket]));
    buckets.truncate(6);
    buckets.sort_unstable();
    buckets
        .iter()
        .map(|&bucket| format!("{} {}", percent(share(histogram[bucket], total)), label(bucket)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The highest level of the heap in each of `columns` stretches of time.
pub(super) fn chart(points: &[Point], columns: usize) -> String {
    let end_ns = points.last().map_or(0, |point| point.start_ns);
    let column = |time: u64| ((share(time, end_ns) * columns as f64) as usize).min(columns - 1);
    let mut levels = vec![0; columns];
    for (point, next) in points.iter().zip(points.iter().skip(1).map(Some).chain([None])) {
        let (first, last) = (column(point.start_ns), column(point.end_ns));
        let until = next.map_or(last, |next| column(next.start_ns)).max(last);
        for (at, level) in levels.iter_mut().enumerate().take(until + 1).skip(first) {
            *level = if at <= last { point.highest_bytes } else { point.live_bytes }.max(*level);
        }
    }
    let top = levels.iter().copied().max().unwrap_or(0);
    levels
        .iter()
        .map(|&level| {
            ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(share(level, top) * 7.0).round() as usize]
        })
        .collect()
}
