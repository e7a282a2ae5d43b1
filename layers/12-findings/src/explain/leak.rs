//! Leaks, with their cause where it is known.

use opnew_symbols::{first_own, shorten};

use super::{Explainer, Explanation, names};
use crate::Finding;
use crate::finding::{Blocks, Escape, Leak, Left};
use crate::words::{amount, bytes, counted, was_or_were};

const KEPT_GROUPS_SHOWN: usize = 3;
const CYCLE_MEMBERS_SHOWN: usize = 8;

/// The control blocks that `make_shared` puts an object in, in libstdc++ and libc++.
const HOLDERS: &[&str] = &["std::_Sp_counted_ptr_inplace", "std::__shared_ptr_emplace"];

impl Explainer {
    pub(super) fn leak<'a>(&self, finding: &'a Finding, leak: &'a Leak) -> Explanation<'a> {
        let mut total = leak.roots;
        total += leak.kept;
        let lost = format!("{} {} lost", amount(total), was_or_were(total.bytes));
        let mut explanation = Explanation::new(&lost, &finding.stack);

        let roots = Blocks {
            amount: leak.roots,
            class: leak.class.clone(),
            allocated: finding.stack.clone(),
        };
        let mut label = format!("{} allocated here", self.blocks(&roots));
        if leak.kept.blocks > 0 {
            let keep = if leak.roots.blocks == 1 { "keeps" } else { "keep" };
            label += &format!(" {keep} another {} alive", amount(leak.kept));
        }
        explanation.label = Some(label);

        let escape = leak.escape.as_ref();
        if leak.shared_cycle {
            explanation.title = format!("{lost} in a shared_ptr cycle{}", self.cycle(leak));
            explanation.help.push("make one link of the cycle a std::weak_ptr".into());
        } else if let Some(Escape { left, exception, thrown }) = escape {
            let (place, help) = match left {
                Left::Constructor { class } => (
                    format!("the constructor of `{class}`"),
                    format!("when its constructor throws, the destructor of `{class}` never runs: hold each member in a std::unique_ptr"),
                ),
                Left::Destructor { class } => (
                    format!("the destructor of `{class}`"),
                    "the rest of a destructor is skipped when it throws: hold each member in a std::unique_ptr".into(),
                ),
                Left::Function(function) => (
                    format!("`{function}`"),
                    "hold the block in a std::unique_ptr, which releases it when an exception passes".into(),
                ),
            };
            explanation.title = format!("{lost}, and an exception left {place}");
            let exception = exception
                .as_deref()
                .map_or("the exception".into(), |name| format!("the `{}`", shorten(name)));
            // An allocation that was made to fail gets its own note.
            explanation.note_at(
                format!("{exception} was thrown here"),
                Some(thrown).filter(|_| finding.failed_new.is_none()),
            );
            explanation.help.push(help);
        } else {
            explanation.help.push("release it, or give it an owner such as std::unique_ptr, std::vector or std::string".into());
        }
        if !leak.shared_cycle && !leak.cycle.is_empty() {
            explanation.note(format!("the blocks point to each other{}", self.cycle(leak)));
        }
        for group in leak.kept_groups.iter().take(KEPT_GROUPS_SHOWN) {
            let from = first_own(&group.allocated)
                .map(|frame| format!(", from {frame}"))
                .unwrap_or_default();
            explanation.note(format!("kept alive: {}{from}", self.blocks(group)));
        }
        explanation
    }

    /// `2 blocks of Mesh (48 bytes)`, or `48 bytes in 2 blocks`.
    fn blocks(&self, blocks: &Blocks) -> String {
        match self.type_of(blocks) {
            _ if blocks.are_shared_counts() => format!(
                "{} ({})",
                counted(blocks.amount.blocks, "shared_ptr control block"),
                bytes(blocks.amount.bytes)
            ),
            Some(class) => {
                format!(
                    "{} of `{class}` ({})",
                    counted(blocks.amount.blocks, "block"),
                    bytes(blocks.amount.bytes)
                )
            }
            None => amount(blocks.amount),
        }
    }

    fn type_of(&self, blocks: &Blocks) -> Option<String> {
        let Some(class) = &blocks.class else { return self.allocated_type(&blocks.allocated) };
        let class = class.replace("std::__1::", "std::");
        Some(shorten(
            &HOLDERS
                .iter()
                .find_map(|holder| names::first_argument(&class, holder))
                .unwrap_or(class),
        ))
    }

    /// `: Parent -> Child -> Parent`, or nothing if no member has a name.
    fn cycle(&self, leak: &Leak) -> String {
        // Without `make_shared`, the control blocks hang off the objects and name their type.
        let mut counted = leak.kept_groups.iter().filter_map(Blocks::counted_type);
        let only_type = counted
            .next()
            .filter(|first| leak.shared_cycle && counted.all(|other| other == *first));
        let objects = leak.cycle.iter().filter(|member| !member.are_shared_counts());
        let mut names: Vec<_> = objects
            .filter_map(|member| self.type_of(member).or_else(|| only_type.clone()))
            .collect();
        let Some(first) = names.first().cloned() else { return String::new() };
        if names.len() > CYCLE_MEMBERS_SHOWN {
            names.truncate(CYCLE_MEMBERS_SHOWN);
            names.push("…".into());
        }
        format!(": {} -> {first}", names.join(" -> "))
    }
}
