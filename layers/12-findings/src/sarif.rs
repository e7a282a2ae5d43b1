//! The report for code-scanning services, in SARIF 2.1.0.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use opnew_symbols::{Frame, Stack, first_own};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::explain::Explanation;
use crate::{Explainer, Kind, Report};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT_ID: &str = "SRCROOT";
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What out-of-memory testing reports besides findings.
const OTHER_RULES: [(&str, &str); 2] = [
    ("crash", "The program crashed after an allocation failed"),
    ("hang", "The program hung after an allocation failed"),
];

#[derive(Serialize)]
struct Log<R> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [R; 1],
}

#[derive(Serialize)]
#[serde(bound = "")]
struct Run<I: Iterator<Item = Value>> {
    #[serde(flatten)]
    about: Value,
    /// Made as they are written, since each takes a hundred kilobytes in memory.
    #[serde(serialize_with = "one_by_one")]
    results: RefCell<I>,
}

fn one_by_one<S: Serializer>(
    items: &RefCell<impl Iterator<Item = Value>>,
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_seq(&mut *items.borrow_mut())
}

pub fn write_sarif(mut out: impl Write, report: &Report, explainer: &Explainer) -> io::Result<()> {
    let findings = report
        .findings
        .iter()
        .map(|finding| (finding.kind().name(), finding.count, explainer.explain(finding)));
    let crashes = report.crashes.iter().filter(|crash| crash.failed_new.is_some());
    let hangs = report.out_of_memory.iter().flat_map(|test| &test.hangs);
    let entries: Vec<_> = findings
        .chain(crashes.map(|crash| ("crash", crash.count, explainer.explain_crash(crash))))
        .chain(hangs.map(|(failed, limit)| ("hang", 1, explainer.explain_hang(failed, *limit))))
        .collect();

    let root = source_root(
        entries
            .iter()
            .filter_map(|(.., explanation)| first_own(explanation.stack)?.file.as_deref()),
    )?;
    let root_uri = format!("file://{}", uri(&root.join("")));
    let mut writer = Writer { root, explainer, fingerprints: HashMap::new() };
    let rules = Kind::ALL.map(|kind| (kind.name(), kind.meaning())).into_iter().chain(OTHER_RULES);
    let rules =
        rules.map(|(id, meaning)| json!({ "id": id, "shortDescription": { "text": meaning } }));
    let warnings =
        report.gaps.iter().map(|gap| json!({ "level": "warning", "message": message(gap) }));
    let about = json!({
        "tool": { "driver": { "name": "opnew", "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(rules) } },
        "originalUriBaseIds": { ROOT_ID: { "uri": root_uri } },
        "invocations": [{ "executionSuccessful": !report.blind, "toolExecutionNotifications": Value::from_iter(warnings) }],
    });
    let results =
        entries.iter().map(|(rule, count, explanation)| writer.result(rule, *count, explanation));
    let runs = [Run { about, results: RefCell::new(results) }];
    serde_json::to_writer(&mut out, &Log { schema: SCHEMA, version: "2.1.0", runs })?;
    writeln!(out)?;
    out.flush()
}

/// The repository of the working directory; for a build outside the tree, that of the sources.
fn source_root<'a>(files: impl Iterator<Item = &'a str>) -> io::Result<PathBuf> {
    let repository = |path: &Path| {
        path.ancestors().find(|directory| directory.join(".git").exists()).map(Path::to_owned)
    };
    let files: Vec<_> = files.map(Path::new).filter(|file| file.is_absolute()).collect();
    let working = std::env::current_dir()?;
    Ok(repository(&working)
        .filter(|root| files.is_empty() || files.iter().any(|file| file.starts_with(root)))
        .or_else(|| files.into_iter().find_map(repository))
        .unwrap_or(working))
}

fn uri(path: &Path) -> String {
    utf8_percent_encode(&path.to_string_lossy(), ESCAPED).to_string()
}

/// Square brackets would start a link, as in `operator[](int)`.
fn message(text: &str) -> Value {
    json!({ "text": text.replace("](", "\\](") })
}

struct Writer<'a> {
    root: PathBuf,
    explainer: &'a Explainer,
    /// How often each fingerprint has been given out.
    fingerprints: HashMap<u64, u32>,
}

impl Writer<'_> {
    fn result(&mut self, rule: &str, count: u64, explanation: &Explanation) -> Value {
        let located =
            || explanation.notes.iter().filter_map(|note| Some((&*note.text, note.stack?)));
        let related = located().enumerate().filter_map(|(id, (text, stack))| {
            let mut location = self.location(first_own(stack)?);
            (location["id"], location["message"]) = (id.into(), message(text));
            Some(location)
        });
        let stacks = [(&*explanation.title, explanation.stack)].into_iter().chain(located());
        let stacks = stacks.map(|(text, stack)| {
            let frames =
                stack.iter().map(|frame| Value::from_iter([("location", self.location(frame))]));
            Value::from_iter([("message", message(text)), ("frames", Value::from_iter(frames))])
        });
        let stacks = Value::from_iter(stacks);
        let text = [explanation.message()]
            .into_iter()
            .chain(explanation.help.iter().map(|help| format!("help: {help}")));
        let mut result = json!({
            "ruleId": rule,
            "level": "error",
            "message": message(&Vec::from_iter(text).join("\n")),
            "occurrenceCount": count.max(1),
            "locations": Value::from_iter(first_own(explanation.stack).map(|frame| self.location(frame))),
            "relatedLocations": Value::from_iter(related),
            "partialFingerprints": {
                "opnew/v1": self.fingerprint(rule, [explanation.stack].into_iter().chain(located().map(|(_, stack)| stack))),
            },
        });
        result["stacks"] = stacks;
        result
    }

    fn location(&self, frame: &Frame) -> Value {
        let mut location = json!({});
        if let Some(path) = frame.file.as_deref().or(frame.module.as_deref()) {
            let path = self.relative(path);
            location["physicalLocation"]["artifactLocation"] = match path.is_absolute() {
                true => json!({ "uri": format!("file://{}", uri(path)) }),
                false => json!({ "uri": uri(path), "uriBaseId": ROOT_ID }),
            };
            if let (Some(_), Some(line)) = (&frame.file, frame.line.filter(|&line| line > 0)) {
                location["physicalLocation"]["region"] =
                    json!({ "startLine": line, "startColumn": frame.column.unwrap_or(1) });
            }
        }
        if let Some(function) = &frame.function {
            location["logicalLocations"] =
                json!([{ "fullyQualifiedName": function, "kind": "function" }]);
        }
        location
    }

    fn relative<'p>(&self, path: &'p str) -> &'p Path {
        Path::new(path).strip_prefix(&self.root).unwrap_or(Path::new(path))
    }

    /// Made of names and of the guilty line's text, never of line numbers, sizes or addresses.
    fn fingerprint<'s>(&mut self, rule: &str, stacks: impl Iterator<Item = &'s Stack>) -> String {
        let mut text = rule.to_owned();
        for stack in stacks {
            if let Some(frame) = first_own(stack) {
                text += &self.relative(frame.file.as_deref().unwrap_or_default()).to_string_lossy();
                text.extend(
                    self.explainer.sources.line(frame).unwrap_or_default().split_whitespace(),
                );
            }
            text.extend(
                stack
                    .iter()
                    .filter(|frame| frame.own)
                    .filter_map(|frame| frame.function.as_deref())
                    // Compilers number lambdas and unnamed types in the order of the source.
                    .flat_map(|function| {
                        function.chars().filter(|letter| !letter.is_ascii_digit())
                    }),
            );
        }
        let hash = twox_hash::XxHash64::oneshot(0, text.as_bytes());
        let occurrence = self.fingerprints.entry(hash).and_modify(|seen| *seen += 1).or_insert(1);
        format!("{hash:016x}:{occurrence}")
    }
}
