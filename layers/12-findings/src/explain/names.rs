//! Reads class names and expressions out of function names and source lines.

use std::sync::Arc;

use opnew_symbols::{Frame, shorten};

/// `geo::Mesh<3>` and `load`, from `geo::Mesh<3>::load(Path const&)`.
pub(crate) fn class_and_method(function: &str) -> Option<(&str, &str)> {
    let (mut depth, mut split, mut end) = (0, None, function.len());
    for (at, character) in function.char_indices() {
        let rest = &function[at..];
        match character {
            '(' if depth == 0 && !rest.starts_with("(anonymous") => {
                end = at;
                depth += 1;
            }
            '<' | '(' | '{' => depth += 1,
            '>' | ')' | '}' => depth -= 1,
            ':' if depth == 0 && rest.starts_with("::") => {
                (split, end) = (Some(at), function.len());
                if rest.starts_with("::operator") {
                    break;
                }
            }
            _ => {}
        }
    }
    let split = split?;
    Some((&function[..split], &function[split + 2..end]))
}

/// `Mesh<3>`, from a name that starts with `template` followed by `<Mesh<3>, ...>`.
pub(crate) fn first_argument(name: &str, template: &str) -> Option<String> {
    let arguments = name.strip_prefix(template)?.strip_prefix('<')?;
    let mut depth = 0;
    let length = arguments.find(|character| {
        depth +=
            i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        depth < 0 || depth == 0 && character == ','
    })?;
    Some(arguments[..length].trim().to_owned())
}

/// The first argument of one of `templates`, in the library frames at the top of a stack.
pub(crate) fn argument_in_library(stack: &[Arc<Frame>], templates: &[&str]) -> Option<String> {
    let functions =
        stack.iter().take_while(|frame| !frame.own).filter_map(|frame| frame.function.as_deref());
    functions
        .map(|function| function.replace("std::__1::", "std::"))
        .find_map(|function| {
            templates.iter().find_map(|template| first_argument(&function, template))
        })
        .map(|argument| shorten(&argument))
}

/// What follows `word` in a line of code that has it exactly once.
fn after_only<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    let code = line.split("//").next()?;
    let is_name = |character: char| character.is_alphanumeric() || character == '_';
    let mut rests = code
        .match_indices(word)
        .filter(|&(at, _)| !code[..at].ends_with(is_name))
        .map(|(at, _)| &code[at + word.len()..])
        .filter(|rest| !rest.starts_with(is_name));
    rests.next().filter(|_| rests.next().is_none()).map(str::trim_start)
}

/// `meshes`, from `delete[] meshes;` or `free(meshes);`.
pub(crate) fn released_expression(line: &str) -> Option<&str> {
    let expression = match after_only(line, "delete") {
        Some(rest) => rest.split_once(';')?.0.trim_start_matches(['[', ']', ' ']),
        None => after_only(line, "free")?
            .split_once(';')?
            .0
            .trim_end()
            .strip_prefix('(')?
            .strip_suffix(')')?,
    };
    let balanced = expression.matches('(').count() == expression.matches(')').count();
    Some(expression.trim()).filter(|expression| balanced && !expression.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn methods_are_split_from_their_class() {
        assert_eq!(
            class_and_method("geo::Mesh<a::b>::load(std::string)"),
            Some(("geo::Mesh<a::b>", "load"))
        );
        assert_eq!(
            class_and_method("(anonymous namespace)::A::~A"),
            Some(("(anonymous namespace)::A", "~A"))
        );
        assert_eq!(class_and_method("f(int)::Local::Local()"), Some(("f(int)::Local", "Local")));
        assert_eq!(class_and_method("load(std::string)"), None);
    }

    #[test]
    fn released_expressions_are_found() {
        assert_eq!(released_expression("  delete [] scene->meshes[i];"), Some("scene->meshes[i]"));
        assert_eq!(released_expression("std::free(get(1));"), Some("get(1)"));
        assert_eq!(released_expression("delete a; delete b;"), None);
    }
}
