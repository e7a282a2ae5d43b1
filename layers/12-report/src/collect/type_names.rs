//! The C++ type of a site's blocks, where the allocating frame or a vtable tells.

use super::stacks::Stacks;
use crate::merge::Builder;
use crate::stored::{NodeId, Owner, TextId};
use opnew_format::profile::{Origin, Sighting, SiteEntry};
use opnew_symbols::{Address, Symbolizer, Written};
use rustc_hash::FxHashMap;

const ALLOCATORS: [&str; 3] = ["allocator<", "__new_allocator<", "new_allocator<"];
/// The blocks in which `make_shared` keeps the counts next to the object.
const SHARED_BLOCKS: [&str; 2] = ["_Sp_counted_ptr_inplace<", "__shared_ptr_emplace<"];
const STRING: &str = "std::string";
const SCALAR_WORDS: [&str; 9] =
    ["unsigned", "signed", "char", "short", "int", "long", "float", "double", "wchar_t"];

#[derive(Default)]
pub(super) struct TypeNames {
    classes: FxHashMap<Address, Option<TextId>>,
    written: FxHashMap<Address, Option<Written>>,
}

impl TypeNames {
    pub fn of_site(
        &mut self,
        site: &SiteEntry,
        stack: Option<NodeId>,
        stacks: &Stacks,
        symbolizer: &mut Symbolizer,
        builder: &mut Builder,
    ) -> Option<TextId> {
        let profile = &builder.profile;
        let frames = profile.frames_of(stack).take_while(|frame| frame.owner == Owner::Runtime);
        if let Some(name) =
            allocated_type(frames.map(|frame| (profile.text(frame.function), frame.line.is_some())))
                .map(str::to_owned)
        {
            return Some(builder.text(canonical(&name)));
        }
        let is_new = matches!(Origin::from_code(site.origin), Origin::New | Origin::NewArray);
        let written = stacks.innermost(site.stack).filter(|_| is_new).and_then(|call| {
            self.written.entry(call).or_insert_with(|| symbolizer.type_built_after(call)).as_ref()
        });
        let vtable = stacks.address(site.vtable).filter(|_| site.sighting >= Sighting::EARLY);
        let seen = vtable.and_then(|vtable| {
            *self.classes.entry(vtable).or_insert_with(|| {
                symbolizer
                    .class_of_vtable(vtable)
                    .map(|name| builder.text(canonical(unshared(&name))))
            })
        });
        // Objects of one class have one size, so these blocks hold several.
        let is_mixed =
            Origin::from_code(site.origin) == Origin::New && site.smallest != site.largest;
        // The vtable may be a first member's, or if it was seen early, a base's.
        match written {
            Some(Written::Constructed(name)) => Some(builder.text(canonical(name))),
            Some(Written::Guessed(name)) if site.sighting < Sighting::SETTLED => {
                Some(builder.text(canonical(name)))
            }
            Some(Written::Spelled(name)) if seen.is_none() => Some(builder.text(name)),
            _ => seen.filter(|_| !is_mixed),
        }
    }
}

/// One name for what the two C++ libraries and their ABIs call a string.
fn canonical(name: &str) -> &str {
    let is_string = unqualified(name).is_some_and(|name| {
        name.starts_with("basic_string<char, ") && name.ends_with("allocator<char> >")
    });
    if is_string { STRING } else { name }
}

/// The type that a stack allocates, from its innermost frames in the standard library.
///
/// Each is a function's name, and whether debug information describes it.
pub(crate) fn allocated_type<'a>(
    frames: impl Iterator<Item = (Option<&'a str>, bool)>,
) -> Option<&'a str> {
    let mut hints = frames
        .enumerate()
        .filter_map(|(depth, (function, has_line))| hint(function?, depth == 0 && has_line));
    // Characters that a string asked for are better known as that string.
    hints.next().map(|first| {
        if first == "char" && hints.any(|name| name == STRING) { STRING } else { first }
    })
}

/// The type that a function of the standard library allocates.
///
/// `is_exact` says that this very function made the call, and not one that was inlined into it.
fn hint(function: &str, is_exact: bool) -> Option<&str> {
    let name = unqualified(function)?;
    if name.starts_with("basic_string<char,") {
        return Some(STRING);
    }
    if ALLOCATORS.iter().any(|allocator| name.starts_with(allocator)) {
        let (argument, member) = first_argument(name)?;
        return member.starts_with("::allocate").then(|| unshared(argument));
    }
    let is_vector = name.starts_with("vector<");
    if !(is_vector || is_exact && name.starts_with("make_unique")) {
        return None;
    }
    let (argument, _) = first_argument(name)?;
    // Without debug information, elements that allocate cannot be told from the vector that holds them.
    (is_scalar(argument) || !is_vector).then(|| argument.trim_end_matches("[]").trim_end())
}

pub(crate) fn is_scalar(name: &str) -> bool {
    name.ends_with('*') || name.split(' ').all(|word| SCALAR_WORDS.contains(&word))
}

/// The object's type if `name` is a block of `make_shared`, and else `name`.
fn unshared(name: &str) -> &str {
    let block = unqualified(name)
        .filter(|block| SHARED_BLOCKS.iter().any(|shared| block.starts_with(shared)));
    block.and_then(first_argument).map_or(name, |(object, _)| object)
}

/// A name of the standard library without its namespaces.
fn unqualified(name: &str) -> Option<&str> {
    ["std::__1::", "std::__cxx11::", "std::", "__gnu_cxx::"]
        .iter()
        .find_map(|namespace| name.strip_prefix(namespace))
}

/// The first template argument in `name`, and what follows the whole list.
fn first_argument(name: &str) -> Option<(&str, &str)> {
    let list = &name[name.find(['<', '('])?..].strip_prefix('<')?;
    let (mut depth, mut comma) = (0, None);
    for (at, character) in list.char_indices() {
        match character {
            '>' if depth == 0 => {
                return Some((list[..comma.unwrap_or(at)].trim_end(), &list[at + 1..]));
            }
            ',' if depth == 0 => comma = comma.or(Some(at)),
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocating_functions_name_their_types() {
        let cases = [
            (
                "std::__new_allocator<geo::Mesh<3> >::allocate(unsigned long, void const*)",
                Some("geo::Mesh<3>"),
            ),
            (
                "std::__1::allocator<void (*)(int, int)>::allocate[abi:ne190107](unsigned long)",
                Some("void (*)(int, int)"),
            ),
            (
                "std::allocator<std::_Sp_counted_ptr_inplace<A<1, 2>, std::allocator<void>, 2> >::allocate()",
                Some("A<1, 2>"),
            ),
            ("std::make_unique<int []>(unsigned long)", Some("int")),
            (
                "std::vector<unsigned long, std::allocator<unsigned long> >::reserve(unsigned long)",
                Some("unsigned long"),
            ),
            ("std::vector<Row, std::allocator<Row> >::reserve(unsigned long)", None),
            ("std::allocator<Row>::construct<Row>(Row*)", None),
            ("std::operator<(A const&, A const&)", None),
            ("mine::allocator<int>::allocate(unsigned long)", None),
        ];
        for (function, expected) in cases {
            assert_eq!(hint(function, true), expected, "{function}");
        }
        assert_eq!(hint("std::make_unique<Row>()", false), None);
    }
}
