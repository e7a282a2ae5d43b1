//! Modules with an `operator new` and `delete` of their own that the checker cannot see.
//!
//! Those call `malloc` and `free`, while their partners in other modules reach the checker as
//! operators. That looks like a mismatch and is none.

use opnew_format::check::{self as record, Mistake, Origin, Releaser};

use super::resolver::Resolver;

/// Whether the `malloc` or `free` of a mismatch may have been such an operator's.
pub(super) fn is_explained(facts: &record::Finding, resolver: &mut Resolver) -> bool {
    let (stack, operator) = match (facts.block.origin, facts.releaser) {
        _ if facts.mistake != Mistake::MismatchedDelete || facts.offset != 0 => return false,
        (Origin::Malloc, Releaser::Delete | Releaser::DeleteArray) => {
            (facts.block.allocated, "operator new")
        }
        (Origin::New | Origin::NewArray, Releaser::Free) => (facts.stack, "operator delete"),
        _ => return false,
    };
    let record = resolver.record;
    // An operator that only jumps to `free` leaves no frame, and a stripped one has no name.
    let caller = record.stack(stack).first().and_then(|&location| record.resolve(location));
    let function = resolver.stack(stack).first().and_then(|frame| frame.function.clone());
    function.is_some_and(|name| name.starts_with(operator))
        || caller.is_some_and(|(module, _)| resolver.symbolizer.hides_operator_new(&module.path))
}
