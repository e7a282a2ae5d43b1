//! The four mistakes of releasing a block.

use opnew_format::check::{Origin, Place, Releaser};
use opnew_symbols::shorten;

use super::{Explainer, Explanation, names};
use crate::Finding;
use crate::finding::Misuse;
use crate::words::{bytes, counted, sized, was_or_were};

fn allocator_name(origin: Origin) -> &'static str {
    match origin {
        Origin::None | Origin::Malloc => "malloc",
        Origin::New => "new",
        Origin::NewArray => "new[]",
        Origin::Pool => "an opnew pool",
        Origin::Region => "an opnew arena or heap",
    }
}

fn releaser_name(releaser: Releaser) -> &'static str {
    match releaser {
        Releaser::None | Releaser::Free => "free",
        Releaser::Realloc => "realloc",
        Releaser::Delete => "delete",
        Releaser::DeleteArray => "delete[]",
        Releaser::Pool => "an opnew pool's deallocation",
        Releaser::Region => "an opnew arena's or heap's deallocation",
    }
}

impl Explainer {
    pub(super) fn mismatched_delete<'a>(
        &self,
        finding: &'a Finding,
        misuse: &Misuse,
    ) -> Explanation<'a> {
        let facts = &misuse.facts;
        let (origin, cookie, elements) =
            (facts.block.origin, facts.offset.unsigned_abs(), facts.elements);
        let what = match origin {
            Origin::NewArray => "an array",
            Origin::New => "a single object",
            _ => "a block",
        };
        let title = format!(
            "{what} from {} was released with {}",
            allocator_name(origin),
            releaser_name(facts.releaser)
        );
        let mut explanation = Explanation::new(title, &finding.stack);
        let has_cookie = origin == Origin::NewArray && facts.offset > 0;
        let inside = format!("frees a pointer {} into the block", bytes(cookie));
        explanation.label = match facts.releaser {
            Releaser::Delete if has_cookie && elements > 0 => {
                Some(format!("runs 1 of {}, then {inside}", counted(elements, "destructor")))
            }
            _ if has_cookie => {
                Some(format!("runs none of {}, and {inside}", counted(elements, "destructor")))
            }
            Releaser::DeleteArray if facts.offset < 0 => Some(format!(
                "takes an element count from an array cookie that is not there, then frees a pointer {} before the block",
                bytes(cookie)
            )),
            Releaser::Free if origin == Origin::New => Some("runs no destructor".into()),
            Releaser::Realloc => Some("may only resize blocks from malloc".into()),
            _ => None,
        };
        let allocated = if has_cookie && elements > 0 {
            let objects = match self.class(finding, misuse) {
                Some(class) => counted(elements, &format!("`{class}` object")),
                None => counted(elements, "object"),
            };
            let each = bytes(facts.block.size.saturating_sub(cookie) / elements);
            let cookie = sized(cookie);
            format!(
                "{objects} of {each}, after {cookie} array cookie, {} allocated here",
                was_or_were(elements)
            )
        } else {
            format!("{} was allocated here", self.block(finding, misuse))
        };
        explanation.note_at(allocated, finding.allocated.as_ref());
        explanation.help.push(self.matching_release(finding, origin, facts.releaser));
        explanation
    }

    fn matching_release(&self, finding: &Finding, origin: Origin, releaser: Releaser) -> String {
        if let Some(owned) = names::argument_in_library(&finding.stack, &["std::default_delete"]) {
            match origin {
                Origin::NewArray => return format!("a smart pointer to an array needs brackets: `std::unique_ptr<{owned}[]>`"),
                Origin::Malloc => return "give the smart pointer a deleter that calls `free`, or allocate with new".into(),
                _ => {}
            }
        }
        let pointer = self.released_expression(&finding.stack);
        let write = |before: &str, after: &str, alone: &str| match &pointer {
            Some(pointer) => format!("write `{before}{pointer}{after}`"),
            None => format!("release it with `{alone}`"),
        };
        match origin {
            _ if releaser == Releaser::Realloc => {
                "allocate it with malloc, or let a std::vector do the growing".into()
            }
            Origin::NewArray => {
                write("delete[] ", "", "delete[]") + ", or hold the objects in a std::vector"
            }
            Origin::New => {
                write("delete ", "", "delete") + ", or hold the object in a std::unique_ptr"
            }
            Origin::None | Origin::Malloc => {
                write("free(", ")", "free") + ", or allocate it with new"
            }
            Origin::Pool | Origin::Region => {
                "release it through the class, allocator, arena or heap that it came from".into()
            }
        }
    }

    pub(super) fn wrong_size_delete<'a>(
        &self,
        finding: &'a Finding,
        misuse: &Misuse,
    ) -> Explanation<'a> {
        let facts = &misuse.facts;
        let (size, given, releaser) =
            (facts.block.size, facts.given_size, releaser_name(facts.releaser));
        let block = self.block(finding, misuse);
        let wrong_size = given != 0 && given != size;
        let container = names::argument_in_library(
            &finding.stack,
            &["std::allocator", "std::__new_allocator", "__gnu_cxx::new_allocator"],
        );
        let through_base = facts.block.origin == Origin::New
            && facts.releaser == Releaser::Delete
            && container.is_none()
            && (wrong_size && given < size || facts.offset > 0);

        let mut explanation =
            Explanation::new(format!("{block} was released with the wrong size"), &finding.stack);
        explanation.label = Some(format!("{releaser} gives a size of {}", bytes(given)));
        if through_base {
            self.missing_virtual_destructor(&mut explanation, finding, misuse);
        } else if wrong_size {
            explanation.help.push(match facts.block.origin {
                Origin::NewArray => "delete an array through a pointer to its own element type, never to a base class".into(),
                _ => "release the block as the type, and with the count, that it was allocated with".into(),
            });
        } else {
            let alignment = |align| {
                if align == 0 { "no alignment".into() } else { format!("an alignment of {align}") }
            };
            explanation.title = format!("{block} was released with the wrong alignment");
            explanation.label = Some(format!(
                "{releaser} gives {}, where new was given {}",
                alignment(facts.given_align),
                alignment(facts.block.align.into())
            ));
            explanation.help.push(
                "give delete the same std::align_val_t as new; a base class of an over-aligned class needs a virtual destructor".into(),
            );
        }
        explanation.note_at("it was allocated here", finding.allocated.as_ref());
        explanation
    }

    fn missing_virtual_destructor(
        &self,
        explanation: &mut Explanation,
        finding: &Finding,
        misuse: &Misuse,
    ) {
        let facts = &misuse.facts;
        let class = self.class(finding, misuse);
        let seen_as = misuse.seen_as.as_deref().map(shorten);
        // A destructor sets the vtable pointer to its own class, so a second name is the base's.
        let is_other =
            |seen: &String| class.as_ref().is_some_and(|class| !seen.contains(class.as_str()));
        let base = names::argument_in_library(&finding.stack, &["std::default_delete"])
            .or_else(|| seen_as.clone().filter(is_other));
        let through =
            base.as_ref().map_or("a base class".into(), |base| format!("its base class `{base}`"));
        explanation.title = format!(
            "{} was deleted through {through}, which has no virtual destructor",
            self.block(finding, misuse)
        );
        explanation.label = Some(match (facts.given_size, facts.offset) {
            (given, ..=0) => format!(
                "destroys only the base, and releases {given} of {}",
                bytes(facts.block.size)
            ),
            (_, offset) => format!(
                "destroys only the base, and frees a pointer {} into the object",
                bytes(offset as u64)
            ),
        });
        if let (None, None, Some(seen_as)) = (&class, &base, &seen_as) {
            explanation.note(format!("its class is `{seen_as}`, or one derived from that"));
        }
        explanation.help.push(match base {
            Some(base) => {
                let name = names::class_and_method(&base).map_or(&*base, |(_, name)| name);
                format!(
                    "declare `virtual ~{}() = default;` in `{base}`",
                    name.split('<').next().unwrap_or(name)
                )
            }
            None => "give the base class a virtual destructor".into(),
        });
    }

    pub(super) fn double_delete<'a>(
        &self,
        finding: &'a Finding,
        misuse: &Misuse,
    ) -> Explanation<'a> {
        let mut explanation = Explanation::new(
            format!("{} was released twice", self.block(finding, misuse)),
            &finding.stack,
        );
        explanation.label = Some(format!(
            "{} is given a block that is already released",
            releaser_name(misuse.facts.releaser)
        ));
        explanation.note_at("it was first released here", finding.freed.as_ref());
        explanation.note_at("it was allocated here", finding.allocated.as_ref());
        let releasing = |stack: &opnew_symbols::Stack| {
            stack.first().filter(|frame| frame.own)?.function.clone()
        };
        let both = releasing(&finding.stack).filter(|function| {
            finding.freed.as_ref().and_then(releasing).as_ref() == Some(function)
        });
        explanation.help.push(match both.as_deref().and_then(names::class_and_method) {
            Some((class, method)) if method.starts_with('~') => format!(
                "if an object of class `{}` was copied, both copies own the block: hold it in a std::unique_ptr, or define or delete the copy operations",
                shorten(class)
            ),
            _ => "give the block one owner, such as a std::unique_ptr".into(),
        });
        explanation
    }

    pub(super) fn invalid_delete<'a>(
        &self,
        finding: &'a Finding,
        misuse: &Misuse,
    ) -> Explanation<'a> {
        let facts = &misuse.facts;
        let distance = bytes(facts.offset.unsigned_abs());
        let (pointer, help) = match (facts.place, &misuse.variable) {
            (Place::Stack, _) => (
                "a pointer to the stack".into(),
                "a local variable is released when its scope ends; do not release it yourself",
            ),
            (Place::Static, variable) => (
                variable.as_ref().map_or("a pointer to static data".into(), |name| {
                    format!("a pointer to the static variable `{}`", shorten(name))
                }),
                "static data and string literals last as long as the program; do not release them",
            ),
            (Place::Block, _) if facts.offset < 0 => (
                format!("a pointer {distance} before {}", self.block(finding, misuse)),
                "release the very pointer that the allocation returned",
            ),
            (Place::Block, _) => (
                format!("a pointer {distance} into {}", self.block(finding, misuse)),
                match (facts.block.origin, facts.releaser) {
                    (Origin::New, Releaser::Delete) => {
                        "release the very pointer that new returned; to delete through a base class, give it a virtual destructor"
                    }
                    _ => "release the very pointer that the allocation returned",
                },
            ),
            (Place::Unknown, _) => (
                "a pointer that is no heap block".into(),
                "check that the pointer is initialised, and that nothing overwrote it",
            ),
        };
        let mut explanation = Explanation::new(
            format!("{} was given {pointer}", releaser_name(facts.releaser)),
            &finding.stack,
        );
        if facts.place == Place::Unknown {
            explanation.label = Some(format!("the pointer is {:#x}", facts.address));
        }
        explanation.note_at("the block had been released here", finding.freed.as_ref());
        explanation.note_at("the block was allocated here", finding.allocated.as_ref());
        explanation.help.push(help.into());
        explanation
    }
}
