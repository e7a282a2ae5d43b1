//! Shortens demangled names to what their authors wrote.

/// A name longer than this loses template arguments, then parameters.
const COMFORTABLE_LENGTH: usize = 100;

/// The standard templates' default arguments, as they start.
const DEFAULT_ARGUMENTS: &[&str] = &[
    ", std::allocator<",
    ", std::char_traits<",
    ", std::default_delete<",
    ", std::less<",
    ", std::hash<",
    ", std::equal_to<",
];

const NOISE: &[&str] = &["(anonymous namespace)::", "__cxx11::", "__1::"];

const ALIASES: &[(&str, &str)] = &[
    ("std::basic_string<char>", "std::string"),
    ("std::basic_string<wchar_t>", "std::wstring"),
    ("std::basic_string_view<char>", "std::string_view"),
    ("std::basic_ostream<char>", "std::ostream"),
    ("std::basic_istream<char>", "std::istream"),
];

/// `std::vector<std::string>::push_back(std::string const&)`, from the 400 characters that it demangles to.
pub fn shorten(name: &str) -> String {
    let mut name = name.to_owned();
    for noise in NOISE {
        name = name.replace(noise, "");
    }
    remove_groups(&mut name, "[abi:", ['[', ']']);
    for argument in DEFAULT_ARGUMENTS {
        remove_groups(&mut name, argument, ['<', '>']);
    }
    name = name.replace(" >", ">");
    for (long, short) in ALIASES {
        name = name.replace(long, short);
    }
    for (brackets, depth) in [(['<', '>'], 2), (['<', '>'], 1), (['(', ')'], 1)] {
        if name.len() > COMFORTABLE_LENGTH {
            name = elide(&name, brackets, depth);
        }
    }
    name
}

/// Removes each `start`, which ends inside an open bracket, up to the matching closing one.
fn remove_groups(name: &mut String, start: &str, [open, close]: [char; 2]) {
    let mut from = 0;
    while let Some(at) = name[from..].find(start).map(|at| from + at) {
        let inside = at + start.len();
        let mut depth = 1;
        let Some(length) = name[inside..].find(|character| {
            depth += i32::from(character == open) - i32::from(character == close);
            depth == 0
        }) else {
            return;
        };
        let end = inside + length + 1;
        // Followed by anything else, it is a function's parameter and was written out.
        let after = name[end..].trim_start();
        if open == '<'
            && !(after.starts_with('>')
                || DEFAULT_ARGUMENTS.iter().any(|next| after.starts_with(next)))
        {
            from = inside;
        } else {
            name.replace_range(at..end, "");
            from = at;
        }
    }
}

/// Replaces what stands `depth` or more brackets deep with an ellipsis.
fn elide(name: &str, [open, close]: [char; 2], depth: usize) -> String {
    let mut short = String::new();
    let mut level = 0;
    for (at, character) in name.char_indices() {
        let before = name[..at].trim_end_matches(['<', '>', '=', '-']);
        let is_operator = open == '<' && before.ends_with("operator");
        if character == close && !is_operator && level > 0 {
            level -= 1;
        }
        if level < depth {
            short.push(character);
        } else if short.ends_with(open) {
            short.push('…');
        }
        if character == open && !is_operator {
            level += 1;
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRING: &str =
        "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";

    #[test]
    fn default_arguments_and_inline_namespaces_go() {
        let map = format!(
            "std::map<{STRING}, int, std::less<{STRING} >, std::allocator<std::pair<{STRING} const, int> > >::at({STRING} const&)"
        );
        assert_eq!(shorten(&map), "std::map<std::string, int>::at(std::string const&)");
        assert_eq!(
            shorten("std::__1::vector<int, std::__1::allocator<int> >::clear[abi:ne190107]()"),
            "std::vector<int>::clear()"
        );
    }

    #[test]
    fn parameters_that_look_like_default_arguments_stay() {
        let name = "fill(int, std::allocator<int> const&)";
        assert_eq!(shorten(name), name);
    }

    #[test]
    fn long_names_keep_their_outline() {
        let long = "Wrapped".repeat(20);
        assert_eq!(
            shorten(&format!("Box<Inner<{long}> >::operator<<(int)")),
            "Box<Inner<…>>::operator<<(int)"
        );
        assert_eq!(shorten(&format!("Box<{long}>::operator->()")), "Box<…>::operator->()");
        assert_eq!(shorten(&format!("Box::operator()({long})")), "Box::operator()(…)");
    }
}
