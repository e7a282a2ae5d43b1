//! `report --pprof`: the part of pprof's `profile.proto` that a heap profile needs, gzipped.

use crate::stored::{CallId, Profile, Site, TextId};
use flate2::{Compression, write::GzEncoder};
use prost::Message;
use rustc_hash::FxHashMap;
use std::io::{self, Write};

/// The first four are those of Go's heap profiles, which collectors know. "In use" is at the end.
const SAMPLE_TYPES: [(&str, &str); 5] = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
    ("peak_space", "bytes"),
];

pub fn pprof(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let mut message = ProfileMessage::default();
    // Index 0 is the empty string, and the profile's own texts follow.
    message.string_table.push(String::new());
    message.string_table.extend_from_slice(&profile.texts);
    message.sample_type = SAMPLE_TYPES.map(|(name, unit)| message.value_type(name, unit)).into();
    message.default_sample_type = message.sample_type[1].name;
    message.period_type = Some(message.value_type("space", "bytes"));
    message.period = profile.run.sample_interval.clamp(1, i64::MAX as u64);
    message.duration_nanos = profile.run.duration_ns;
    message.add_code(profile);
    // pprof names the profile after its first mapping.
    let texts = &message.string_table;
    message.mapping.sort_by_key(|mapping| texts[mapping.filename as usize].contains(".so"));
    let type_key = message.string("type");
    message.sample = profile.sites.iter().map(|site| sample(profile, site, type_key)).collect();

    let mut compressed = GzEncoder::new(output, Compression::fast());
    compressed.write_all(&message.encode_to_vec())?;
    compressed.finish().map(drop)
}

fn string_index(text: Option<TextId>) -> u64 {
    text.map_or(0, |text| text.index() as u64 + 1)
}

fn location_id(call: CallId) -> u64 {
    call.index() as u64 + 1
}

fn sample(profile: &Profile, site: &Site, type_key: u64) -> Sample {
    let counts = &site.usage.counts;
    Sample {
        location_id: profile.calls_of(site.stack).map(location_id).collect(),
        value: vec![
            counts.allocations,
            counts.bytes_allocated,
            counts.live_blocks(),
            counts.live_bytes(),
            site.usage.bytes_at_peak,
        ],
        label: site
            .type_name
            .iter()
            .map(|&name| Label { key: type_key, text: string_index(Some(name)) })
            .collect(),
    }
}

impl ProfileMessage {
    fn string(&mut self, text: &str) -> u64 {
        self.string_table.push(text.to_owned());
        self.string_table.len() as u64 - 1
    }

    fn value_type(&mut self, name: &str, unit: &str) -> ValueType {
        ValueType { name: self.string(name), unit: self.string(unit) }
    }

    fn add_code(&mut self, profile: &Profile) {
        for (id, module) in (1..).zip(profile.modules.iter()) {
            let build_id = self.string(
                &module.build_id.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
            );
            self.mapping.push(Mapping {
                id,
                filename: string_index(Some(module.path)),
                build_id,
                ..Mapping::default()
            });
        }
        let mut functions = FxHashMap::default();
        for (id, call) in profile.calls.with_ids() {
            let line = |frame: &crate::stored::Frame| {
                let (name, filename) =
                    (string_index(Some(frame.function?)), string_index(frame.file));
                let function_id = *functions.entry((name, filename)).or_insert_with(|| {
                    let id = self.function.len() as u64 + 1;
                    self.function.push(Function { id, name, system_name: name, filename });
                    id
                });
                Some(SourceLine { function_id, line: frame.line.unwrap_or(0).into() })
            };
            let line: Vec<_> = call.frames.iter().filter_map(line).collect();
            let mapping_id = call.module.map_or(0, |module| {
                let mapping = &mut self.mapping[module.index()];
                mapping.memory_limit = mapping.memory_limit.max(call.offset.saturating_add(1));
                // What is still unnamed had no name in the file either, so pprof need not look again.
                (
                    mapping.has_functions,
                    mapping.has_filenames,
                    mapping.has_line_numbers,
                    mapping.has_inline_frames,
                ) = (true, true, true, true);
                mapping.id
            });
            self.location.push(Location {
                id: location_id(id),
                mapping_id,
                address: call.offset,
                line,
            });
        }
    }
}

// The format declares most numbers as int64. None is negative here, and then uint64 is encoded alike.

#[derive(Message)]
struct ProfileMessage {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
    #[prost(uint64, tag = "14")]
    default_sample_type: u64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    value: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    label: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "3")]
    memory_limit: u64,
    #[prost(uint64, tag = "5")]
    filename: u64,
    #[prost(uint64, tag = "6")]
    build_id: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
    #[prost(bool, tag = "8")]
    has_filenames: bool,
    #[prost(bool, tag = "9")]
    has_line_numbers: bool,
    #[prost(bool, tag = "10")]
    has_inline_frames: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<SourceLine>,
}

#[derive(Message)]
struct SourceLine {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(uint64, tag = "2")]
    line: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "3")]
    system_name: u64,
    #[prost(uint64, tag = "4")]
    filename: u64,
}
