//! Counts exceptions by type, throw site and catch site. They are never sampled.

use core::num::NonZeroU32;
use opnew_format::StackId;
use opnew_format::profile::{CATCH, CatchEntry, THROW, ThrowEntry};
use opnew_record::{Column, Index, current, mix};
use opnew_throw::Exception;

/// Zero bytes are no exceptions.
pub struct Throws {
    throws: Entries<ThrowEntry>,
    catches: Entries<CatchEntry>,
    /// The number of the throw entry of the last exception at each address.
    by_object: Index,
}

impl Throws {
    pub fn thrown(&mut self, exception: &Exception, stack: StackId) -> Option<()> {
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
        self.by_object.insert(mix(0, exception.object() as u64), number)
    }

    pub fn caught(&mut self, exception: &Exception, stack: StackId) -> Option<()> {
        let throw = self.by_object.get(mix(0, exception.object() as u64))?.get() - 1;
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
