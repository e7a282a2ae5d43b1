//! Counts exceptions by type, throw site and catch site. They are never sampled.

use core::num::NonZeroU32;
use opnew_format::StackId;
use opnew_format::profile::{CATCH, CatchEntry, THROW, ThrowEntry};
use opnew_format::trace::Stage;
use opnew_record::{Column, Index, current, mix};
use opnew_throw::Exception;

const DESTROYED: NonZeroU32 = NonZeroU32::MAX;

/// Zero bytes are no exceptions.
pub struct Throws {
    throws: Entries<ThrowEntry>,
    catches: Entries<CatchEntry>,
    /// The number of the throw entry of each live exception, or [`DESTROYED`].
    by_object: Index,
}

impl Throws {
    /// `None` if memory has run out.
    pub fn note(&mut self, stage: Stage, exception: &Exception, stack: StackId) -> Option<()> {
        let object = mix(0, exception.object() as u64);
        let known = self.by_object.get(object).filter(|&number| number != DESTROYED);
        match (stage, known) {
            // One from `make_exception_ptr` is first seen when it is rethrown.
            (Stage::Thrown, _) | (Stage::Rethrown, None) => {
                let number = self.thrown(exception, stack)?;
                self.by_object.insert(object, number)
            }
            (Stage::Caught, Some(throw)) => self.caught(throw.get() - 1, stack),
            (Stage::Destroyed, Some(_)) => self.by_object.insert(object, DESTROYED),
            _ => Some(()),
        }
    }

    fn thrown(&mut self, exception: &Exception, stack: StackId) -> Option<NonZeroU32> {
        let key = mix(mix(0, stack.get().into()), exception.type_info() as u64);
        let (number, entry) = self.throws.find_or_add(key, || {
            current().publish(stack);
            current().append(
                THROW,
                &[exception.type_name().to_bytes()],
                |entry: &mut ThrowEntry| entry.stack = stack,
            )
        })?;
        entry.count += 1;
        Some(number)
    }

    fn caught(&mut self, throw: u32, stack: StackId) -> Option<()> {
        let (_, entry) =
            self.catches.find_or_add(mix(mix(0, stack.get().into()), throw.into()), || {
                current().publish(stack);
                current().append(CATCH, &[], |entry: &mut CatchEntry| {
                    (entry.stack, entry.throw) = (stack, throw)
                })
            })?;
        entry.count += 1;
        Some(())
    }
}

/// Entries of the record, numbered from 1 and found by a hash.
struct Entries<T: 'static> {
    count: u32,
    numbers: Index,
    entries: Column<Option<&'static mut T>>,
}

impl<T> Entries<T> {
    fn find_or_add(
        &mut self,
        key: u64,
        add: impl FnOnce() -> Option<&'static mut T>,
    ) -> Option<(NonZeroU32, &mut T)> {
        let number = self.numbers.get(key).or_else(|| {
            let number = NonZeroU32::new(self.count.wrapping_add(1))?;
            let slot = self.entries.reserve_mut(number.get())?;
            *slot = Some(add()?);
            self.count += 1;
            self.numbers.insert(key, number).map(|()| number)
        })?;
        Some((number, self.entries.get_mut(number.get())?.as_deref_mut()?))
    }
}
