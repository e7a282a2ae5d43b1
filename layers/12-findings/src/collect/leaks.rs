//! Reads the result of a record's last leak scan.

use std::sync::Arc;

use opnew_format::StackId;
use opnew_format::check::{self as record, Amount, LEAK, Member, SCAN, Scan};
use opnew_reader::{Process, Record};
use opnew_symbols::{Stack, is_runtime_library};

use super::escapes::Throws;
use super::resolver::Resolver;
use super::selection::is_system;
use crate::Finding;
use crate::finding::{Blocks, Detail, Leak};

/// The C library's functions whose blocks are the caller's to release.
const HANDING_OVER: &[&str] =
    &["dup", "asprintf", "getline", "getdelim", "realpath", "fopen", "opendir"];

#[derive(Default)]
pub(super) struct Scanned {
    pub leaks: Vec<Finding>,
    pub reachable: Vec<Blocks>,
    pub excused: Amount,
}

pub(super) fn last_scan(record: &Record) -> Option<Scan> {
    record.entries::<Scan>(SCAN).last().map(|(scan, _)| scan)
}

/// In a `bystander`, leaks are only counted, unless the user's code took part as a plug-in.
pub(super) fn read(
    resolver: &mut Resolver,
    process: &Arc<Process>,
    scan: &Scan,
    bystander: bool,
    name_reachable: bool,
) -> Scanned {
    let record = resolver.record;
    let mut scanned = Scanned::default();
    let mut throws = None;
    for (entry, tail) in
        record.entries::<record::Leak>(LEAK).filter(|(entry, _)| entry.scan == scan.number)
    {
        let reachable = entry.flags & record::Leak::REACHABLE != 0;
        let mut modules = record
            .stack(entry.allocated)
            .into_iter()
            .filter_map(|location| record.resolve(location));
        if bystander && modules.all(|(module, _)| is_system(&module.path)) {
            if !reachable {
                scanned.excused += entry.roots;
                scanned.excused += entry.kept;
            }
            continue;
        }
        if reachable {
            if !is_kept_by_runtime(resolver, entry.allocated) {
                let allocated =
                    if name_reachable { resolver.stack(entry.allocated) } else { Stack::new() };
                scanned.reachable.push(Blocks { amount: entry.roots, class: None, allocated });
            }
            continue;
        }
        let stack = resolver.stack(entry.allocated);
        let class = resolver.class(entry.vtable);
        let (cycle, kept) = entry.members(tail);
        let leak = Leak {
            roots: entry.roots,
            kept: entry.kept,
            class,
            cycle: cycle.map(|member| blocks(resolver, member)).collect(),
            shared_cycle: entry.flags & record::Leak::SHARED_CYCLE != 0,
            kept_groups: kept.map(|member| blocks(resolver, member)).collect(),
            escape: throws.get_or_insert_with(|| Throws::read(resolver)).escape_from(&stack),
        };
        scanned.leaks.push(Finding {
            detail: Detail::Leak(leak),
            process: process.clone(),
            count: entry.roots.blocks,
            allocated: Some(stack.clone()),
            stack,
            freed: None,
            failed_new: None,
        });
    }
    scanned
}

fn blocks(resolver: &mut Resolver, member: Member) -> Blocks {
    Blocks {
        amount: member.amount,
        class: resolver.class(member.vtable),
        allocated: resolver.stack(member.allocated),
    }
}

/// Valgrind has the runtimes release their own blocks before it looks; opnew leaves them out. Every
/// process has some, so this reads no debug information.
fn is_kept_by_runtime(resolver: &mut Resolver, allocated: StackId) -> bool {
    let record = resolver.record;
    let path = |location| Some(record.resolve(location)?.0.path.to_string_lossy());
    let stack = record.stack(allocated);
    let inside = stack
        .iter()
        .take_while(|&&location| path(location).is_some_and(|path| is_runtime_library(&path)));
    let Some(&called) = inside.last() else { return false };
    let hands_over = |name: String| HANDING_OVER.iter().any(|known| name.contains(known));
    Some(&called) == stack.last()
        || path(stack[0]).is_some_and(|path| !path.contains("c++"))
            && !resolver.variable(called).is_some_and(hands_over)
}
