//! Reads a record's findings other than leaks, and its crashes.

use std::sync::Arc;

use opnew_format::check::{self as record, CRASH, FINDING, Mistake, Occurrences, Origin, Releaser};
use opnew_reader::Process;
use opnew_symbols::Stack;

use super::resolver::Resolver;
use crate::finding::{Detail, Misuse};
use crate::{Crash, Finding};

pub(super) fn findings(resolver: &mut Resolver, process: &Arc<Process>) -> Vec<Finding> {
    let entries = resolver.record.entries::<Occurrences>(FINDING);
    entries
        .filter_map(|(count, tail)| {
            let facts = record::Finding::read(tail)?;
            let stack = resolver.stack(facts.stack);
            let allocated = resolver.stack_if_any(facts.block.allocated);
            if is_replaced_operator_at_work(&facts, &stack, allocated.as_ref()) {
                return None;
            }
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
        .collect()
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

/// A hidden or inlined replacement of one operator calls `malloc` or `free`, while its partner
/// reaches the checker as an operator. That looks like a mismatch and is none.
fn is_replaced_operator_at_work(
    facts: &record::Finding,
    stack: &Stack,
    allocated: Option<&Stack>,
) -> bool {
    let starts_in = |stack: &Stack, operator| {
        stack
            .first()
            .and_then(|frame| frame.function.as_deref())
            .is_some_and(|name| name.starts_with(operator))
    };
    facts.mistake == Mistake::MismatchedDelete
        && facts.offset == 0
        && match (facts.block.origin, facts.releaser) {
            (Origin::Malloc, Releaser::Delete | Releaser::DeleteArray) => {
                allocated.is_some_and(|stack| starts_in(stack, "operator new"))
            }
            (Origin::New | Origin::NewArray, Releaser::Free) => starts_in(stack, "operator delete"),
            _ => false,
        }
}
