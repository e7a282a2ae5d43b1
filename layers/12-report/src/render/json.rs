//! `report --json`. `docs/profile.md` lists the fields.

use crate::analysis::{Advice, Order, Phase, Point, Report};
use crate::stored::{Call, Frame, NodeId, Profile, Site, Throw, Usage};
use crate::units::seconds;
use opnew_format::profile::{Origin, lifetime_limit, size_limit};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use std::io::{self, Write};

pub fn json(report: &Report, output: &mut dyn Write) -> io::Result<()> {
    let profile = report.profile;
    let frames = |call: &Call| {
        call.frames
            .iter()
            .map(|frame| to_raw_value(&FrameJson::new(profile, call, frame)))
            .collect()
    };
    let frames = profile.calls.iter().map(frames).collect::<Result<_, _>>()?;
    let mut output = io::BufWriter::with_capacity(1 << 18, output);
    serde_json::to_writer(&mut output, &Document { report, frames })?;
    output.write_all(b"\n")?;
    output.flush()
}

struct Document<'a> {
    report: &'a Report<'a>,
    /// The frames of each call, encoded once: a large profile repeats them millions of times.
    frames: Vec<Vec<Box<RawValue>>>,
}

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (report, profile) = (self.report, self.report.profile);
        let sites = || {
            report
                .lines
                .iter()
                .flat_map(|line| &line.sites)
                .map(|&site| self.site(&profile.sites[site as usize]))
        };
        let types = || {
            report.types.iter().map(|group| TypeJson {
                name: &profile.texts[group.name],
                usage: UsageJson::new(&group.usage),
            })
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("version", &1)?;
        map.serialize_entry("command", &profile.run.command)?;
        map.serialize_entry("seconds", &seconds(profile.run.duration_ns))?;
        map.serialize_entry(
            "sample_bytes",
            &Some(profile.run.sample_interval).filter(|&bytes| bytes > 0),
        )?;
        map.serialize_entry("notes", &profile.run.notes)?;
        map.serialize_entry("allocations", &report.total.counts.allocations)?;
        map.serialize_entry("bytes_allocated", &report.total.counts.bytes_allocated)?;
        map.serialize_entry("peak_bytes", &profile.peak_bytes())?;
        map.serialize_entry("live_bytes_at_exit", &report.total.counts.live_bytes())?;
        map.serialize_entry("total", &UsageJson::new(&report.total))?;
        map.serialize_entry("process_count", &profile.run.process_count)?;
        map.serialize_entry("processes", &processes(profile))?;
        map.serialize_entry("phases", &Each(|| report.phases.iter().map(phase)))?;
        map.serialize_entry("timeline", &Each(|| report.timeline.iter().map(point)))?;
        map.serialize_entry(
            "advice",
            &Each(|| report.advice.iter().map(|advice| self.advice(advice))),
        )?;
        map.serialize_entry("baseline", &report.comparison)?;
        map.serialize_entry(
            "throws",
            &Each(|| report.throws.iter().map(|throw| self.throw(throw))),
        )?;
        map.serialize_entry("types", &Each(types))?;
        map.serialize_entry("sites", &Each(sites))?;
        map.end()
    }
}

impl Document<'_> {
    fn stack(&self, stack: Option<NodeId>) -> impl Serialize {
        Each(move || {
            self.report.profile.calls_of(stack).flat_map(|call| &self.frames[call.index()])
        })
    }

    fn site(&self, site: &Site) -> impl Serialize {
        let type_name = self.report.profile.text(site.type_name);
        SiteJson {
            stack: self.stack(site.stack),
            type_name,
            origin: site.origin,
            usage: UsageJson::new(&site.usage),
        }
    }

    fn throw(&self, throw: &Throw) -> Value {
        let catches: Vec<_> = throw
            .catches
            .iter()
            .map(|catch| json!({"count": catch.count, "stack": self.stack(catch.stack)}))
            .collect();
        let type_name = &self.report.profile.texts[throw.type_name];
        json!({"type": type_name, "count": throw.count, "stack": self.stack(throw.stack), "catches": catches})
    }

    fn advice(&self, advice: &Advice) -> Value {
        let profile = self.report.profile;
        let places = advice.lines.iter().filter_map(|&line| self.report.lines[line as usize].place);
        let place = |place: crate::analysis::Place| {
            let Frame { function, file, line, .. } = place.frame;
            let module = profile.text(place.module.map(|module| profile.modules[module].path));
            json!({"function": profile.text(function), "file": profile.text(file), "line": line, "module": module})
        };
        let places: Vec<_> = places.map(place).collect();
        json!({"kind": advice.remedy, "weight": advice.weight, "action": advice.action, "evidence": advice.evidence, "places": places})
    }
}

fn processes(profile: &Profile) -> Vec<Value> {
    let process = |process: &crate::stored::Process| {
        json!({
            "pid": process.pid,
            "command": process.command,
            "allocations": process.allocations,
            "peak_bytes": process.peak_bytes,
            "peak_seconds": seconds(process.peak_ns),
            "peak_resident_bytes": process.peak_resident_bytes,
        })
    };
    profile.processes.iter().map(process).collect()
}

fn phase(phase: &Phase) -> Value {
    json!({
        "start_seconds": seconds(phase.start_ns),
        "end_seconds": seconds(phase.end_ns),
        "allocations": phase.activity.allocations,
        "bytes_allocated": phase.activity.bytes_allocated,
        "frees": phase.activity.frees,
        "highest_bytes": phase.highest_bytes,
        "sizes": sizes(phase.activity.sizes),
    })
}

fn point(point: &Point) -> Value {
    json!({
        "start_seconds": seconds(point.start_ns),
        "end_seconds": seconds(point.end_ns),
        "allocations": point.allocations,
        "highest_bytes": point.highest_bytes,
        "live_bytes": point.live_bytes,
        "resident_bytes": point.resident_bytes,
    })
}

/// A list that is encoded as it is produced.
struct Each<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Each<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(Serialize)]
struct FrameJson<'a> {
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    module: Option<&'a str>,
    offset: u64,
}

impl<'a> FrameJson<'a> {
    fn new(profile: &'a Profile, call: &Call, frame: &Frame) -> Self {
        let (function, file) = (profile.text(frame.function), profile.text(frame.file));
        Self {
            function,
            file,
            line: frame.line,
            column: frame.column,
            module: profile.module_path(call),
            offset: call.offset,
        }
    }
}

#[derive(Serialize)]
struct SiteJson<'a, S> {
    stack: S,
    #[serde(rename = "type")]
    type_name: Option<&'a str>,
    origin: Origin,
    #[serde(flatten)]
    usage: UsageJson,
}

#[derive(Serialize)]
struct TypeJson<'a> {
    #[serde(rename = "type")]
    name: &'a str,
    #[serde(flatten)]
    usage: UsageJson,
}

#[derive(Serialize)]
struct UsageJson {
    allocations: u64,
    bytes_allocated: u64,
    bytes_at_peak: u64,
    live_bytes_at_exit: u64,
    frees: u64,
    order: Option<Order>,
    temporary: u64,
    freed_by_other_thread: u64,
    outgrown: u64,
    bytes_outgrown: u64,
    smallest_bytes: u64,
    largest_bytes: u64,
    sizes: Vec<SizeBucket>,
    lifetimes: Vec<LifetimeBucket>,
}

#[derive(Serialize)]
struct SizeBucket {
    up_to_bytes: Option<u64>,
    count: u64,
}

#[derive(Serialize)]
struct LifetimeBucket {
    under_seconds: Option<f64>,
    count: u64,
}

impl UsageJson {
    fn new(usage: &Usage) -> Self {
        let counts = &usage.counts;
        let lifetime = |(bucket, count)| LifetimeBucket {
            under_seconds: lifetime_limit(bucket).map(seconds),
            count,
        };
        Self {
            allocations: counts.allocations,
            bytes_allocated: counts.bytes_allocated,
            bytes_at_peak: usage.bytes_at_peak,
            live_bytes_at_exit: counts.live_bytes(),
            frees: counts.frees,
            order: Order::of(counts),
            temporary: counts.temporary,
            freed_by_other_thread: counts.freed_by_other_thread,
            outgrown: counts.outgrown,
            bytes_outgrown: counts.bytes_outgrown,
            smallest_bytes: usage.smallest,
            largest_bytes: usage.largest,
            sizes: sizes(usage.sizes()),
            lifetimes: filled(counts.lifetimes).map(lifetime).collect(),
        }
    }
}

fn sizes(histogram: impl IntoIterator<Item = u64>) -> Vec<SizeBucket> {
    filled(histogram)
        .map(|(bucket, count)| SizeBucket { up_to_bytes: size_limit(bucket), count })
        .collect()
}

fn filled(histogram: impl IntoIterator<Item = u64>) -> impl Iterator<Item = (usize, u64)> {
    histogram.into_iter().enumerate().filter(|&(_, count)| count > 0)
}
