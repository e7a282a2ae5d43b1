//! Reads a record's findings other than leaks, and its crashes.

use std::sync::Arc;

use opnew_format::check::{
    self as record, Access, CRASH, FINDING, Noticed, Occurrences, Origin, Releaser,
};
use opnew_reader::{Process, Record};

use super::operators;
use super::resolver::Resolver;
use crate::finding::{Detail, Misuse};
use crate::{Crash, Finding};

pub(super) fn findings(resolver: &mut Resolver, process: &Arc<Process>) -> Vec<Finding> {
    let entries = resolver.record.entries::<Occurrences>(FINDING);
    let mut findings: Vec<_> = entries
        .filter_map(|(count, tail)| {
            let facts = record::Finding::read(tail)
                .filter(|facts| !operators::is_explained(facts, resolver))?;
            let stack = resolver.stack(facts.stack);
            let allocated = resolver.stack_if_any(facts.block.allocated);
            let misuse = Misuse {
                facts,
                built_as: resolver.class(facts.block.sibling_vtable).or_else(|| {
                    let is_object = facts.block.origin == Origin::New;
                    is_object.then(|| resolver.class_built_at(facts.block.allocated))?
                }),
                seen_as: resolver.class(facts.block.vtable),
                variable: resolver.variable(facts.variable),
            };
            Some(Finding {
                detail: Detail::Misuse(misuse),
                process: process.clone(),
                count: count.0.into_inner().max(1),
                stack,
                allocated,
                freed: resolver.stack_if_any(facts.block.freed),
                failed_new: None,
            })
        })
        .collect();
    findings.reverse();
    findings.dedup_by(|earlier, later| is_read_of_cookie(earlier, later));
    findings.reverse();
    findings
}

/// A wrong `delete[]` looks for an array cookie first, and may meet a guard page there.
fn is_read_of_cookie(read: &Finding, release: &Finding) -> bool {
    let (Detail::Misuse(Misuse { facts: first, .. }), Detail::Misuse(Misuse { facts: second, .. })) =
        (&read.detail, &release.detail)
    else {
        return false;
    };
    let line =
        |finding: &Finding| finding.stack.first().map(|frame| (frame.function.clone(), frame.line));
    let block = |facts: &record::Finding| facts.address.wrapping_sub(facts.offset as u64);
    (first.access, first.noticed, second.releaser)
        == (Access::Read, Noticed::InTheAct, Releaser::DeleteArray)
        && block(first) == block(second)
        && line(read) == line(release)
}

/// Whether a forked child has only found its copy of damage that its parent reports.
pub(super) fn is_inherited(finding: &Finding, parent: &Record) -> bool {
    let Detail::Misuse(misuse @ Misuse { facts, .. }) = &finding.detail else { return false };
    let mut parents =
        parent.entries::<Occurrences>(FINDING).filter_map(|(_, tail)| record::Finding::read(tail));
    misuse.is_damage()
        && parents
            .any(|other| (other.mistake, other.block.site) == (facts.mistake, facts.block.site))
}

pub(super) fn crashes(resolver: &mut Resolver, process: &Arc<Process>) -> Vec<Crash> {
    let entries = resolver.record.entries::<record::Crash>(CRASH);
    let crash = |(facts, _): (record::Crash, _)| Crash {
        facts,
        process: process.clone(),
        count: 1,
        stack: resolver.stack(facts.stack),
        failed_new: None,
    };
    entries.take(1).map(crash).collect()
}
