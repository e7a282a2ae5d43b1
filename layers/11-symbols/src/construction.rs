//! Names the class that a `new` expression builds, from the constructor that follows its call.

use crate::{Address, Frame, Sources, Stack, Symbolizer};

/// How far after the call the constructor may start: its arguments are worked out in between.
const REACH: u64 = 256;
const COOKIE_REACH: usize = 32;
const CALL_OPCODE: u8 = 0xe8;
const CALL_LENGTH: u64 = 5;

/// The type of a `new` expression, by how it is known.
pub enum Written {
    /// The source names it, and its constructor follows the call.
    Constructed(String),
    /// It is the only class with a vtable that the line constructs.
    Guessed(String),
    /// Just as the source spells it.
    Spelled(String),
}

impl Written {
    pub fn into_name(self) -> String {
        let (Self::Constructed(name) | Self::Guessed(name) | Self::Spelled(name)) = self;
        name
    }
}

impl Symbolizer {
    /// The type that is built in the block which the call before `return_address` allocates.
    pub fn type_built_after(&mut self, return_address: Address) -> Option<Written> {
        self.constructed_after(return_address).or_else(|| {
            let site = self.stack([return_address]);
            self.sources.type_after_new(site.first()?).map(Written::Spelled)
        })
    }

    /// As [`Symbolizer::type_built_after`], but only where a constructor bears it out.
    pub fn class_built_after(&mut self, return_address: Address) -> Option<String> {
        self.constructed_after(return_address).map(Written::into_name)
    }

    /// The same line also constructs arguments and temporaries. So the class must be the one that
    /// the source names after `new`, or without the source, the line's only one with a vtable.
    fn constructed_after(&mut self, return_address: Address) -> Option<Written> {
        let site = self.stack([return_address]);
        let expression = site.first().filter(|frame| frame.own && frame.line.is_some())?;
        let mut classes: Vec<String> = Vec::new();
        for offset in return_address.offset..return_address.offset.saturating_add(REACH) {
            let class = self.class_constructed_at(Address { offset, ..return_address }, &site);
            classes.extend(class.filter(|class| !classes.contains(class)));
        }
        let text = self.sources.line(expression).unwrap_or_default();
        let known = match types_after_new(&text).map(plain_name).collect::<Vec<_>>()[..] {
            [name] if classes.iter().any(|class| plain_name(class) == name) => {
                classes.retain(|class| plain_name(class) == name);
                Written::Constructed
            }
            // Two blocks, and no telling which is whose.
            [_, _, ..] => return None,
            _ => {
                let module = self.module_of(return_address)?;
                classes.retain(|class| module.has_vtable(class));
                Written::Guessed
            }
        };
        classes.pop().filter(|_| classes.is_empty()).map(known)
    }

    /// The size of the cookie and the length in it, if the code after a call to `operator new[]`
    /// plainly stores a constant there before any constructor runs.
    pub fn cookie_stored_after(&mut self, return_address: Address) -> Option<(u64, u64)> {
        self.constructed_after(return_address)?;
        let depth = self.stack([return_address]).len();
        let module = self.module_of(return_address)?;
        let code = module.bytes_from(return_address.offset)?;
        (0..COOKIE_REACH).find_map(|at| {
            // mov qword ptr [register + offset], constant
            let (offset, constant) = match *code.get(at..)? {
                [0x48 | 0x49, 0xc7, 0..=3 | 6 | 7, ref constant @ ..] => (0, constant),
                [0x48 | 0x49, 0xc7, 0x04, 0x24, ref constant @ ..] => (0, constant),
                [0x49, 0xc7, 0x45, offset, ref constant @ ..] => (offset, constant),
                [0x48 | 0x49, 0xc7, 0x40..=0x43 | 0x46 | 0x47, offset, ref constant @ ..] => {
                    (offset, constant)
                }
                _ => return None,
            };
            let is_own = module.calls(return_address.offset + at as u64).len() == depth;
            is_own.then_some((
                u64::from(offset) + 8,
                u32::from_le_bytes(*constant.first_chunk()?).into(),
            ))
        })
    }

    /// The class whose constructor the line of `site` inlines at `address`, or calls from there.
    fn class_constructed_at(&mut self, address: Address, site: &Stack) -> Option<String> {
        let frames = self.module_of(address)?.calls(address.offset);
        let (inlined, outer) = frames.split_at(frames.len().checked_sub(site.len())?);
        if !outer.iter().zip(site).all(|(call, frame)| call.line == frame.line) {
            return None;
        }
        let function = match inlined.last() {
            Some(call) => crate::demangle(call.name.as_deref()?),
            None => self.callee(address)?,
        };
        constructed_class(&function).map(str::to_owned)
    }

    /// Bytes that only look like a call all but never lead to the very start of a function.
    fn callee(&self, address: Address) -> Option<String> {
        let module = self.module_of(address)?;
        let [CALL_OPCODE, distance @ ..] =
            *module.bytes_from(address.offset)?.first_chunk::<5>()?
        else {
            return None;
        };
        let target =
            (address.offset + CALL_LENGTH).wrapping_add_signed(i32::from_le_bytes(distance).into());
        module
            .symbol(target)
            .filter(|symbol| symbol.start == target)
            .map(|symbol| crate::demangle(symbol.name))
    }
}

impl Sources {
    /// The type after `new` in the program's own line, if that has just one.
    pub fn type_after_new(&self, frame: &Frame) -> Option<String> {
        let text = self.line(frame).filter(|_| frame.own)?;
        let mut types = types_after_new(&text);
        // In a template, a name that is not among the arguments is a parameter's, such as `T`.
        let function = frame.function.as_deref().unwrap_or_default();
        let signature = function.split('(').next().unwrap_or(function);
        let is_concrete = |name: &&str| !signature.contains('<') || signature.contains(name);
        types.next().filter(|_| types.next().is_none()).filter(is_concrete).map(str::to_owned)
    }
}

/// The type of each `new` expression in a line of source.
fn types_after_new(line: &str) -> impl Iterator<Item = &str> {
    let code = line.split("//").next().unwrap_or(line);
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    code.match_indices("new").filter_map(move |(at, word)| {
        let (before, after) = (&code[..at], &code[at + word.len()..]);
        let is_text = before.matches('"').count() % 2 == 1;
        if is_text
            || before.ends_with(is_word)
            || after.starts_with(is_word)
            || before.trim_end().ends_with("operator")
        {
            return None;
        }
        let after = after.trim_start();
        let rest =
            if after.starts_with('(') { after.split_once(')')?.1.trim_start() } else { after };
        let mut depth = 0;
        let end = rest.find(|character: char| {
            depth += i32::from(character == '<') - i32::from(character == '>');
            depth <= 0 && !is_word(character) && !":> *".contains(character)
        });
        Some(rest[..end.unwrap_or(rest.len())].trim_end()).filter(|name| !name.is_empty())
    })
}

/// `geo::Mesh<3>` for `geo::Mesh<3>::Mesh(int)`, and `None` for what is no constructor.
pub fn constructed_class(function: &str) -> Option<&str> {
    let separator = last_separator(function)?;
    let (class, member) = (&function[..separator], &function[separator + 2..]);
    (plain_name(class) == plain_name(member)).then_some(class)
}

/// A name without its scopes, template arguments and parameters.
fn plain_name(name: &str) -> &str {
    let last = last_separator(name).map_or(name, |at| &name[at + 2..]);
    last.split(['<', '(', '[']).next().unwrap_or(last)
}

/// The last `::` that is in no brackets.
fn last_separator(name: &str) -> Option<usize> {
    let mut depth = 0;
    name.char_indices().rev().find_map(|(at, character)| {
        depth += i32::from(matches!(character, '>' | ')' | ']'))
            - i32::from(matches!(character, '<' | '(' | '['));
        (depth == 0 && name[at..].starts_with("::")).then_some(at)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_expressions_are_found_in_source() {
        let line = r#"renew(new (std::nothrow) a::B<c, 2>{}, "new text", new unsigned char[3]); // new one"#;
        assert!(types_after_new(line).eq(["a::B<c, 2>", "unsigned char"]));
        assert_eq!(types_after_new("void* p = ::operator new(8); int newer;").count(), 0);
    }

    #[test]
    fn constructors_are_told_from_other_members() {
        assert_eq!(
            constructed_class("geo::Mesh<a::b>::Mesh(std::string const&)"),
            Some("geo::Mesh<a::b>")
        );
        assert_eq!(
            constructed_class("(anonymous namespace)::Job::Job<int>(int)"),
            Some("(anonymous namespace)::Job")
        );
        assert_eq!(constructed_class("Job::~Job()"), None);
        assert_eq!(constructed_class("Job::operator<(Job const&)"), None);
        assert_eq!(constructed_class("main"), None);
    }
}
