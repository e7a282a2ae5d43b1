//! Finds the exception that cost a leaked block its owner.

use std::collections::HashMap;
use std::sync::Arc;

use opnew_format::check::{self as record, THROW};
use opnew_symbols::{Frame, Stack, constructed_class, shorten};

use super::resolver::Resolver;
use crate::explain::names::class_and_method;
use crate::finding::{Escape, Left};

struct Throw {
    exception: Option<String>,
    stack: Stack,
}

/// The exceptions that a process threw, by the program's own functions that they left.
#[derive(Default)]
pub(super) struct Throws {
    throws: Vec<Throw>,
    /// For each function: a throw, and the function's place in that throw's stack.
    by_function: HashMap<Arc<str>, Vec<(usize, usize)>>,
    by_destructor: HashMap<String, usize>,
}

impl Throws {
    pub fn read(resolver: &mut Resolver) -> Self {
        let mut all = Self::default();
        for (index, (entry, _)) in resolver.record.entries::<record::Throw>(THROW).enumerate() {
            let mut stack = resolver.stack(entry.thrown);
            stack.retain(|frame| frame.symbol.as_deref() != Some("__cxa_throw"));
            let caught = resolver.stack(entry.caught);
            let left =
                (0..stack.len()).take_while(|&depth| !is_same_call(&stack[depth..], &caught));
            for depth in left.filter(|&depth| stack[depth].own) {
                let Some(function) = &stack[depth].function else { continue };
                all.by_function.entry(function.clone()).or_default().push((index, depth));
                if let Some((class, method)) = class_and_method(function)
                    && method.starts_with('~')
                {
                    all.by_destructor.entry(class.to_owned()).or_insert(index);
                }
            }
            all.throws.push(Throw { exception: resolver.described_type(entry.type_info), stack });
        }
        all
    }

    /// An exception that left a function in the `allocated` stack, or the destructor of its class.
    pub fn escape_from(&self, allocated: &Stack) -> Option<Escape> {
        let own = (0..allocated.len()).filter(|&depth| allocated[depth].own);
        own.enumerate().find_map(|(rank, depth)| {
            let function = allocated[depth].function.as_ref()?;
            let member = class_and_method(function);
            let same_call =
                self.by_function.get(function).into_iter().flatten().find(|&&(throw, left)| {
                    is_same_call(&allocated[depth..], &self.throws[throw].stack[left..])
                });
            let (throw, left) = match (same_call, member) {
                (Some(&(throw, _)), Some((class, _))) if constructed_class(function).is_some() => {
                    (throw, Left::Constructor { class: shorten(class) })
                }
                // Further out, every block of the program would be blamed on one exception.
                (Some(&(throw, _)), _) if rank == 0 => (throw, Left::Function(shorten(function))),
                (_, Some((class, _))) => {
                    (*self.by_destructor.get(class)?, Left::Destructor { class: shorten(class) })
                }
                _ => return None,
            };
            let Throw { exception, stack } = &self.throws[throw];
            Some(Escape { left, exception: exception.clone(), thrown: stack.clone() })
        })
    }
}

/// Whether two stacks are in the same function, called from the same places as far as both go.
fn is_same_call(one: &[Arc<Frame>], other: &[Arc<Frame>]) -> bool {
    let (Some((one, callers)), Some((other, other_callers))) =
        (one.split_first(), other.split_first())
    else {
        return false;
    };
    one.function == other.function
        && callers
            .iter()
            .zip(other_callers)
            .all(|(a, b)| (&a.function, a.line) == (&b.function, b.line))
}
