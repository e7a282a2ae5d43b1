//! Reads the Itanium ABI's run-time type information, trusting none of it.

use opnew_sys::elf::Module;

const WORD: usize = size_of::<usize>();
/// Ends the walk through data that only looks like a hierarchy.
const MAX_CLASSES: u32 = 256;

/// How many classes make up the objects whose first word is `vtable`: 1 for a class with no base.
///
/// A class always has more than its bases. It is 0 for a possible vtable that was built without
/// type information, and `None` for what is not the vtable of a whole object.
pub fn inheritance_depth(vtable: usize) -> Option<u32> {
    let offset_to_top = static_word(vtable.checked_sub(2 * WORD)?)?;
    match static_word(vtable - WORD).filter(|_| offset_to_top == 0)? {
        0 => Some(0),
        type_info => {
            let mut count = 0;
            count_classes(type_info, &mut count).map(|()| count)
        }
    }
}

fn count_classes(type_info: usize, count: &mut u32) -> Option<()> {
    let field = |index: usize| static_word(type_info.checked_add(index * WORD)?);
    *count += 1;
    // A `type_info` is itself polymorphic, and its own type tells its layout.
    let own_type = static_word(field(0)?.checked_sub(WORD)?)?;
    let own_name = static_word(own_type.checked_add(WORD)?)?;
    let is = |name: &[u8]| static_bytes(own_name, name.len()) == Some(name);
    if *count >= MAX_CLASSES || is(b"N10__cxxabiv117__class_type_infoE") {
        Some(())
    } else if is(b"N10__cxxabiv120__si_class_type_infoE") {
        count_classes(field(2)?, count)
    } else if is(b"N10__cxxabiv121__vmi_class_type_infoE") {
        let bases = (field(2)? >> 32).min(MAX_CLASSES as usize);
        (0..bases).try_for_each(|base| count_classes(field(3 + 2 * base)?, count))
    } else {
        None
    }
}

fn static_word(address: usize) -> Option<usize> {
    let bytes = static_bytes(address, WORD).filter(|_| address.is_multiple_of(WORD))?;
    Some(usize::from_ne_bytes(bytes.try_into().ok()?))
}

fn static_bytes(address: usize, length: usize) -> Option<&'static [u8]> {
    // SAFETY: the bytes lie in a readable segment of a loaded module.
    Module::containing(address)?
        .is_readable(address, length)
        .then(|| unsafe { core::slice::from_raw_parts(address as *const u8, length) })
}
