//! `report --html`: one page with its data, styles and scripts inside. `page/types.d.ts` describes the data.

use super::distributions::{lifetime_label, median, size_label};
use crate::analysis::{Line, Order, Place, Report, short_name};
use crate::stored::{NodeId, Owner, Usage};
use opnew_format::profile::{LIFETIME_BUCKETS, SIZE_BUCKETS};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};
use std::io::{self, Write};

const PAGE: &str = include_str!("../../page/page.html");
const STYLE: &str = include_str!("../../page/page.css");
const SCRIPTS: [&str; 7] = [
    include_str!("../../page/common.js"),
    include_str!("../../page/table.js"),
    include_str!("../../page/timeline.js"),
    include_str!("../../page/flame.js"),
    include_str!("../../page/details.js"),
    include_str!("../../page/sections.js"),
    include_str!("../../page/main.js"),
];

/// Text from the program reaches the page only as JSON, and the scripts only ever set `textContent`.
pub fn html(report: &Report, output: &mut dyn Write) -> io::Result<()> {
    let data = serde_json::to_string(&Data::new(report))?;
    // No `<` means that nothing in the data can end or change its script element.
    let data = data.replace('<', "\\u003c");
    let scripts = SCRIPTS.concat();
    write!(output, "{PAGE}<style>\n{STYLE}</style>\n")?;
    write!(
        output,
        "<script type=\"application/json\" id=\"data\">{data}</script>\n<script>\n{scripts}</script>\n"
    )
}

/// The parts that grow with the number of stacks are bare arrays.
#[derive(Serialize)]
struct Data {
    #[serde(flatten)]
    summary: Value,
    /// Function, location, and whether it is the runtime's.
    frames: Vec<(Option<String>, String, bool)>,
    calls: Vec<Vec<usize>>,
    /// Caller and call.
    nodes: Vec<(i64, usize)>,
    /// Node, the figures of the flame graph, and order.
    sites: Vec<(i64, [u64; 5], &'static str)>,
    lines: Vec<Row>,
    types: Vec<Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    function: Option<String>,
    #[serde(rename = "type")]
    type_name: Option<String>,
    sites: Vec<u32>,
    figures: [u64; 5],
    frees: u64,
    outgrown: u64,
    remote: u64,
    smallest: u64,
    largest: u64,
    order: &'static str,
    sizes: Vec<u64>,
    lifetimes: Vec<u64>,
}

impl Row {
    fn new(name: String, usage: &Usage) -> Self {
        let counts = &usage.counts;
        let trimmed = |histogram: &[u64]| {
            histogram[..histogram.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1)]
                .to_vec()
        };
        Self {
            name,
            function: None,
            type_name: None,
            sites: Vec::new(),
            figures: figures(usage),
            frees: counts.frees,
            outgrown: counts.outgrown,
            remote: counts.freed_by_other_thread,
            smallest: usage.smallest,
            largest: usage.largest,
            order: Order::label(Order::of(counts)),
            sizes: trimmed(&usage.sizes()),
            lifetimes: trimmed(&counts.lifetimes),
        }
    }

    fn of_line(report: &Report, line: &Line) -> Self {
        let (function, type_name) = (
            report.places.function(line.place),
            report.profile.text(line.type_name).map(short_name),
        );
        Self {
            function,
            type_name,
            sites: line.sites.clone(),
            ..Self::new(report.places.location(line.place), &line.usage)
        }
    }
}

fn figures(usage: &Usage) -> [u64; 5] {
    let counts = &usage.counts;
    [
        counts.allocations,
        counts.bytes_allocated,
        usage.bytes_at_peak,
        counts.live_bytes(),
        counts.temporary,
    ]
}

fn node_number(node: Option<NodeId>) -> i64 {
    node.map_or(-1, |node| node.index() as i64)
}

impl Data {
    fn new(report: &Report) -> Self {
        let profile = report.profile;
        let (mut frames, mut positions) = (Vec::new(), FxHashMap::default());
        let mut position = |place: Place| {
            *positions.entry(place).or_insert_with(|| {
                frames.push((
                    report.places.function(Some(place)),
                    report.places.location(Some(place)),
                    place.frame.owner == Owner::Runtime,
                ));
                frames.len() - 1
            })
        };
        let calls = profile
            .calls
            .iter()
            .map(|call| call.frames.iter().map(|frame| position(Place::new(call, frame))).collect())
            .collect();
        let sites = profile.sites.iter().map(|site| {
            (
                node_number(site.stack),
                figures(&site.usage),
                Order::label(Order::of(&site.usage.counts)),
            )
        });
        Self {
            summary: summary(report),
            frames,
            calls,
            nodes: profile
                .nodes
                .iter()
                .map(|node| (node_number(node.caller), node.call.index()))
                .collect(),
            sites: sites.collect(),
            lines: report.lines.iter().map(|line| Row::of_line(report, line)).collect(),
            types: report
                .types
                .iter()
                .map(|group| Row::new(short_name(&profile.texts[group.name]), &group.usage))
                .collect(),
        }
    }
}

fn summary(report: &Report) -> Value {
    let profile = report.profile;
    let place = |stack| report.places.describe(report.places.of(stack));
    let timeline = report.timeline.iter().map(|point| {
        [
            point.start_ns,
            point.end_ns,
            point.allocations,
            point.highest_bytes,
            point.live_bytes,
            point.resident_bytes,
        ]
    });
    let phases = report.phases.iter().map(|phase| {
        let (activity, size) = (&phase.activity, median(&phase.activity.sizes).map(size_label));
        json!({"start": phase.start_ns, "end": phase.end_ns, "allocations": activity.allocations, "bytes": activity.bytes_allocated,
               "highest": phase.highest_bytes, "size": size, "leaders": phase.leaders})
    });
    let advice = report.advice.iter().map(|advice| {
        json!({"kind": advice.remedy, "weight": advice.weight, "lines": advice.lines, "action": advice.action, "evidence": advice.evidence})
    });
    let throws = report.throws.iter().map(|throw| {
        let catches: Vec<_> = throw.catches.iter().map(|catch| place(catch.stack)).collect();
        json!({"type": short_name(&profile.texts[throw.type_name]), "count": throw.count, "thrown": place(throw.stack), "caught": catches})
    });
    json!({
        "run": profile.run,
        "processes": profile.processes,
        "total": Row::new("The whole program".to_owned(), &report.total),
        "sizeLabels": (0..SIZE_BUCKETS).map(size_label).collect::<Vec<_>>(),
        "lifetimeLabels": (0..LIFETIME_BUCKETS).map(lifetime_label).collect::<Vec<_>>(),
        "timeline": timeline.collect::<Vec<_>>(),
        "phases": phases.collect::<Vec<_>>(),
        "advice": advice.collect::<Vec<_>>(),
        "throws": throws.collect::<Vec<_>>(),
        "baseline": report.comparison,
    })
}
