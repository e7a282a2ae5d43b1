//! Overruns, underruns and uses after free.

use opnew_format::check::{Access, Mistake, Noticed};

use super::{Explainer, Explanation, names};
use crate::Finding;
use crate::finding::Misuse;
use crate::words::bytes;

const PAGE: u32 = opnew_sys::pages::PAGE as u32;

impl Explainer {
    pub(super) fn bad_access<'a>(&self, finding: &'a Finding, misuse: &Misuse) -> Explanation<'a> {
        let facts = &misuse.facts;
        let block = self.block(finding, misuse);
        let (noun, participle, verb) = match facts.access {
            Access::Read => ("a read", "read", "reads"),
            Access::Write => ("a write", "written to", "writes"),
            Access::None => ("an access", "used", "accesses"),
        };
        let title = match facts.mistake {
            Mistake::Overrun => format!("{noun} went past the end of {block}"),
            Mistake::Underrun => format!("{noun} went before the start of {block}"),
            _ => format!("{block} was {participle} after it was released"),
        };
        let place = position(facts.offset, facts.block.size);
        let mut explanation = Explanation::new(title, &finding.stack);
        explanation.label = Some(match (facts.noticed, facts.call.name()) {
            (Noticed::ByStalePointer, _) => {
                "uses a pointer that it read from the released block".into()
            }
            (Noticed::InTheAct, Some(call)) if facts.length > 0 => {
                format!("{call} {verb} {}, and the first bad one is {place}", bytes(facts.length))
            }
            (Noticed::InTheAct, Some(call)) => format!("{call} {verb} {place}"),
            (Noticed::InTheAct, None) => format!("{verb} {place}"),
            _ => format!("found {} overwritten {place}", bytes(facts.length.max(1))),
        });

        let mut history = [
            ("it was released here", &finding.freed),
            ("it was allocated here", &finding.allocated),
        ]
        .into_iter()
        .filter_map(|(text, stack)| Some((text, stack.as_ref()?)));
        if finding.noticed_by_chance()
            && let Some((text, stack)) = history.next()
        {
            explanation.stack = stack;
            explanation.label =
                explanation.label.map(|damage| format!("{text}, and a later check {damage}"));
        } else if facts.noticed == Noticed::AtRelease {
            explanation.label =
                explanation.label.map(|damage| format!("the check at this release {damage}"));
        }
        // Damage found at a block's own release would show that release twice.
        for (text, stack) in
            history.filter(|&(_, stack)| !(misuse.is_damage() && *stack == finding.stack))
        {
            explanation.note_at(text, Some(stack));
        }
        explanation.help.extend(self.likely_fix(finding, misuse));
        explanation.help.extend(self.rerun_hint(finding, misuse));
        explanation
    }

    fn likely_fix(&self, finding: &Finding, misuse: &Misuse) -> Option<String> {
        let facts = &misuse.facts;
        let is_string_call =
            facts.call.name().is_some_and(|call| call.starts_with("st") || call.starts_with("wc"));
        let in_container = |stack| {
            names::argument_in_library(
                stack,
                &["std::vector", "std::basic_string", "std::__cxx11::basic_string"],
            )
        };
        let fix = match facts.mistake {
            Mistake::UseAfterFree if finding.freed.as_deref().and_then(in_container).is_some() => {
                "pointers, references and iterators into a container do not survive its growth or its end; keep an index, or a copy"
            }
            Mistake::UseAfterFree => {
                "release the block after its last use, or share it through a std::shared_ptr"
            }
            Mistake::Overrun if is_string_call => {
                "a string needs room for its terminating zero; std::string sees to that"
            }
            _ if misuse.is_damage() => return None,
            Mistake::Overrun if facts.call.name().is_some() => {
                "check the length against the size of the block"
            }
            Mistake::Overrun => "check the index against the size; the last element is at size - 1",
            _ => "check for an index that has gone below zero",
        };
        Some(fix.into())
    }

    /// The command that stops at the access itself, where only its effect was seen.
    fn rerun_hint(&self, finding: &Finding, misuse: &Misuse) -> Option<String> {
        let facts = &misuse.facts;
        let side = if facts.mistake == Mistake::Underrun { "--guard=before" } else { "--guard" };
        let padded = facts.block.size.next_multiple_of(facts.block.align.clamp(1, PAGE).into());
        let is_in_padding = facts.mistake == Mistake::Overrun && (facts.offset as u64) < padded;
        let (what, options) = match facts.noticed {
            Noticed::InTheAct => return None,
            Noticed::ByStalePointer => ("read", "--guard".into()),
            _ if is_in_padding => {
                return Some("no guard page can catch a write into the padding of an aligned block; Valgrind can, and so can a watchpoint in gdb".into());
            }
            _ => ("write", format!("{side} --guard-site {}", facts.block.site)),
        };
        let command = match &finding.failed_new {
            Some(failed) => {
                failed.command.replacen("opnew check", &format!("opnew check {options}"), 1)
            }
            None => self.rerun.command(&options),
        };
        Some(format!("to catch the {what} itself, run: {command}"))
    }
}

/// Where a byte at `offset` lies, for a block of `size` bytes.
fn position(offset: i64, size: u64) -> String {
    match u64::try_from(offset).map(|offset| offset.checked_sub(size)) {
        Err(_) => format!("{} before the start", bytes(offset.unsigned_abs())),
        Ok(None) => format!("at offset {offset}"),
        Ok(Some(0)) => format!("at offset {offset}, just past the end"),
        Ok(Some(beyond)) => format!("at offset {offset}, {} past the end", bytes(beyond)),
    }
}
