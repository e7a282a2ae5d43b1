//! Findings in Memcheck's own phrases, which CTest and others match word for word.

use opnew_format::check::{Access, Amount, Mistake, Origin, Place};
use opnew_symbols::Stack;

use super::{LeakCheck, LeakKinds, LeakTotals, Options};
use crate::finding::{Blocks, Detail, Misuse};
use crate::suppress::suppression_for;
use crate::words::grouped;
use crate::{Explainer, Finding, Kind, Report};

pub(super) struct Error<'a> {
    /// The XML's name for it.
    pub kind: &'static str,
    pub what: String,
    pub stack: &'a Stack,
    /// Further lines, each with the stack that follows it.
    pub details: Vec<(String, Option<&'a Stack>)>,
    pub leaked: Option<Amount>,
    /// How many errors it counts as.
    pub count: u64,
    pub shown: bool,
    pub suppression: Option<String>,
}

impl<'a> Error<'a> {
    fn new(kind: &'static str, what: String, stack: &'a Stack) -> Self {
        Self {
            kind,
            what,
            stack,
            details: Vec::new(),
            leaked: None,
            count: 0,
            shown: true,
            suppression: None,
        }
    }

    /// Adds what opnew knows beyond Memcheck.
    fn explained(mut self, finding: &Finding, explainer: &Explainer, options: &Options) -> Self {
        let explanation = explainer.explain(finding);
        let lines = [explanation.message()].into_iter().chain(explanation.help);
        self.details.extend(lines.map(|line| (format!("opnew: {line}"), None)));
        self.suppression = options.gen_suppressions.then(|| suppression_for(finding)).flatten();
        self
    }
}

pub(super) fn mistakes<'a>(
    report: &'a Report,
    explainer: &Explainer,
    options: &Options,
) -> Vec<Error<'a>> {
    let wanted = |finding: &&Finding| {
        options.show_mismatched_frees || finding.kind() != Kind::MismatchedDelete
    };
    let errors = report.findings.iter().filter(wanted).filter_map(|finding| {
        let Detail::Misuse(misuse) = &finding.detail else { return None };
        let facts = &misuse.facts;
        let size = facts.length.max(1);
        let (kind, what) = match (facts.mistake, facts.access) {
            // Memcheck's own phrase for a wrong size is one that CTest does not count.
            (Mistake::MismatchedDelete | Mistake::WrongSizeDelete, _) => {
                ("MismatchedFree", "Mismatched free() / delete / delete []".into())
            }
            (Mistake::DoubleDelete | Mistake::InvalidDelete, _) => {
                ("InvalidFree", "Invalid free() / delete / delete[] / realloc()".into())
            }
            (_, Access::Write) => ("InvalidWrite", format!("Invalid write of size {size}")),
            (_, Access::Read | Access::None) => {
                ("InvalidRead", format!("Invalid read of size {size}"))
            }
        };
        let stack = finding
            .allocated
            .as_ref()
            .filter(|_| finding.stack.is_empty())
            .unwrap_or(&finding.stack);
        let error = Error {
            details: address(finding, misuse),
            count: finding.count,
            ..Error::new(kind, what, stack)
        };
        Some(error.explained(finding, explainer, options))
    });
    errors.collect()
}

fn address<'a>(finding: &'a Finding, misuse: &Misuse) -> Vec<(String, Option<&'a Stack>)> {
    let facts = &misuse.facts;
    let start = format!("Address {:#x} is", facts.address);
    if facts.block.origin == Origin::None {
        let place = match (facts.place, &misuse.variable) {
            (Place::Stack, _) => "on a thread's stack".into(),
            (_, Some(variable)) => format!("inside data symbol \"{variable}\""),
            _ => "not stack'd, malloc'd or (recently) free'd".into(),
        };
        return vec![(format!("{start} {place}"), None)];
    }
    let size = facts.block.size;
    let (distance, side) = match u64::try_from(facts.offset) {
        Err(_) => (facts.offset.unsigned_abs(), "before"),
        Ok(offset) if offset < size => (offset, "inside"),
        Ok(offset) => (offset - size, "after"),
    };
    let block =
        format!("{start} {} bytes {side} a block of size {}", grouped(distance), grouped(size));
    match finding
        .freed
        .as_ref()
        .filter(|_| !matches!(facts.mistake, Mistake::Overrun | Mistake::Underrun))
    {
        Some(freed) => vec![
            (format!("{block} free'd"), Some(freed)),
            ("Block was alloc'd at".into(), finding.allocated.as_ref()),
        ],
        None => vec![(format!("{block} alloc'd"), finding.allocated.as_ref())],
    }
}

/// The leaks, smallest first as Memcheck lists them, and their totals.
pub(super) fn loss_records<'a>(
    report: &'a Report,
    explainer: &Explainer,
    options: &Options,
) -> (Vec<Error<'a>>, LeakTotals) {
    let record =
        |kind, state: &str, bytes: String, amount: Amount, stack, is_in: fn(LeakKinds) -> bool| {
            Error {
                leaked: Some(amount),
                shown: is_in(options.show_leak_kinds),
                count: is_in(options.errors_for_leak_kinds).into(),
                ..Error::new(
                    kind,
                    format!("{bytes} bytes in {} blocks are {state}", grouped(amount.blocks)),
                    stack,
                )
            }
        };
    let group = |kind, state, blocks: &'a Blocks, is_in| {
        record(kind, state, grouped(blocks.amount.bytes), blocks.amount, &blocks.allocated, is_in)
    };
    let mut totals = LeakTotals::default();
    let mut records = Vec::new();
    for finding in &report.findings {
        let Detail::Leak(leak) = &finding.detail else { continue };
        totals.definite += leak.roots;
        totals.indirect += leak.kept;
        let bytes = match leak.kept.blocks {
            0 => grouped(finding.bytes()),
            _ => format!(
                "{} ({} direct, {} indirect)",
                grouped(finding.bytes()),
                grouped(leak.roots.bytes),
                grouped(leak.kept.bytes)
            ),
        };
        let amount = Amount { bytes: finding.bytes(), blocks: leak.roots.blocks };
        let lost = record(
            "Leak_DefinitelyLost",
            "definitely lost",
            bytes,
            amount,
            &finding.stack,
            |kinds| kinds.definite,
        );
        records.push(lost.explained(finding, explainer, options));
        records.extend(leak.kept_groups.iter().map(|kept| {
            group("Leak_IndirectlyLost", "indirectly lost", kept, |kinds| kinds.indirect)
        }));
    }
    for blocks in &report.reachable {
        totals.reachable += blocks.amount;
        records
            .push(group("Leak_StillReachable", "still reachable", blocks, |kinds| kinds.reachable));
    }
    for finding in &report.suppressed {
        if let Detail::Leak(leak) = &finding.detail {
            totals.suppressed += leak.roots;
            totals.suppressed += leak.kept;
        }
    }
    records.retain(|_| options.leak_check == LeakCheck::Full);
    records.sort_by_key(|record| record.leaked.map(|amount| amount.bytes));
    let all = grouped(records.len() as u64);
    for (number, record) in (1..).zip(&mut records) {
        record.what += &format!(" in loss record {} of {all}", grouped(number));
    }
    (records, totals)
}
