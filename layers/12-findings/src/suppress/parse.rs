//! Reads suppression files. One file may mix both formats.

use opnew_symbols::demangle;
use wildmatch::{WildMatch, WildMatchPattern};

use super::subject::Class;
use super::write::{HEADER, VERSION};
use super::{Pattern, Rule};

/// A line number and what is wrong there.
type Fault = (usize, String);
type Line<'a> = (usize, &'a str);

/// Memcheck's kinds for errors that opnew never reports.
const UNSEEN_KINDS: &[&str] = &[
    "Cond",
    "Param",
    "Jump",
    "Overlap",
    "CoreMem",
    "User",
    "Mempool",
    "FishyValue",
    "ReallocZero",
    "BadAlign",
    "BadSize",
];
/// The kinds whose suppressions name a system call or function on a line before the frames.
const KINDS_WITH_ARGUMENT: &[&str] = &["Param", "FishyValue"];

pub(super) fn rules(text: &str) -> Result<Vec<Rule>, Fault> {
    let numbered = || (1..).zip(text.lines().map(str::trim));
    for (number, line) in numbered() {
        if line.strip_prefix(HEADER).and_then(|version| version.trim().parse::<u32>().ok())
            > Some(VERSION)
        {
            return Err((number, "a newer opnew wrote this file; upgrade to read it".into()));
        }
    }
    let mut lines = numbered().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let mut rules = Vec::new();
    while let Some((number, line)) = lines.next() {
        match line.split_once(':').map(|(kind, pattern)| (kind.trim(), pattern.trim())) {
            _ if line == "{" => rules.extend(valgrind_rule(number, &block(number, &mut lines)?)?),
            Some(("leak", "")) => {
                return Err((number, "`leak:` needs a function, file or library after it".into()));
            }
            Some(("leak", pattern)) => rules.push(sanitizer_rule(pattern)),
            _ => return Err((number, format!("expected `{{` or `leak:PATTERN`, found `{line}`"))),
        }
    }
    Ok(rules)
}

/// The lines up to the `}` that closes the suppression opened at line `start`.
fn block<'a>(
    start: usize,
    lines: &mut impl Iterator<Item = Line<'a>>,
) -> Result<Vec<Line<'a>>, Fault> {
    let mut block = Vec::new();
    loop {
        match lines.next() {
            Some((_, "}")) => return Ok(block),
            Some((_, "{")) | None => return Err((start, "this `{` has no closing `}`".into())),
            Some(line) => block.push(line),
        }
    }
}

/// LeakSanitizer looks for the pattern anywhere in a name, unless `^` or `$` anchors it.
fn sanitizer_rule(pattern: &str) -> Rule {
    let (before, pattern) = pattern.strip_prefix('^').map_or(("*", pattern), |rest| ("", rest));
    let (after, pattern) = pattern.strip_suffix('$').map_or(("*", pattern), |rest| ("", rest));
    Rule::Anywhere(WildMatchPattern::new(&format!("{before}{pattern}{after}")))
}

/// `None` for a sound suppression of something that opnew does not report.
fn valgrind_rule(start: usize, block: &[Line]) -> Result<Option<Rule>, Fault> {
    let [_name, (number, selector), rest @ ..] = block else {
        return Err((
            start,
            "a suppression needs a name, a line such as `Memcheck:Leak`, and frames".into(),
        ));
    };
    let mut rest = rest;
    let (tools, kind) = selector
        .split_once(':')
        .filter(|(tools, _)| !["fun", "obj", "src", "match-leak-kinds"].contains(&tools.trim()))
        .ok_or_else(|| {
            (
                *number,
                format!(
                    "expected a line such as `Memcheck:Leak` after the name, found `{selector}`"
                ),
            )
        })?;
    if !tools.split(',').any(|tool| ["memcheck", "opnew"].contains(&&*tool.trim().to_lowercase())) {
        return Ok(None);
    }
    let kind = kind.trim();
    let mut classes = classes(kind).ok_or_else(|| {
        (*number, format!("`{kind}` is no kind of error; try Leak, Free or Addr4"))
    })?;
    if let [(number, line), frames @ ..] = rest {
        if let Some(kinds) = line.strip_prefix("match-leak-kinds:") {
            let kinds: crate::valgrind::LeakKinds =
                kinds.parse().map_err(|cause| (*number, cause))?;
            classes.retain(|&class| {
                if class == Class::Reachable { kinds.reachable } else { kinds.definite }
            });
            rest = frames;
        } else if KINDS_WITH_ARGUMENT.contains(&kind) {
            rest = frames;
        }
    }
    let mut frames = rest
        .iter()
        .map(|&(number, line)| pattern(line).map_err(|cause| (number, cause)))
        .collect::<Result<Vec<_>, _>>()?;
    if frames.iter().all(|frame| matches!(frame, Pattern::AnyFrames)) {
        return Err((
            start,
            "a suppression needs at least one `fun:`, `obj:` or `src:` line".into(),
        ));
    }
    // Stacks end at `main`.
    if let Some(main) = frames.iter().position(
        |frame| matches!(frame, Pattern::Function { demangled, .. } if demangled == "main"),
    ) {
        frames.truncate(main + 1);
    }
    Ok((!classes.is_empty()).then_some(Rule::Stack { classes, frames }))
}

fn classes(kind: &str) -> Option<Vec<Class>> {
    let sized = |prefix| kind.strip_prefix(prefix).is_some_and(|size| size.parse::<u8>().is_ok());
    Some(match kind {
        "Leak" => vec![Class::Leak, Class::Reachable],
        "Free" => vec![Class::Free, Class::WrongSize],
        "SizeMismatch" | "AlignMismatch" => vec![Class::WrongSize],
        "Damage" => vec![Class::Damage],
        _ if sized("Addr") => vec![Class::Access],
        _ if sized("Value") || UNSEEN_KINDS.contains(&kind) => Vec::new(),
        _ => return None,
    })
}

fn pattern(line: &str) -> Result<Pattern, String> {
    match line.split_once(':').map(|(kind, name)| (kind.trim(), name.trim())) {
        None if line == "..." => Ok(Pattern::AnyFrames),
        Some((kind @ ("fun" | "obj" | "src"), "")) => {
            Err(format!("`{kind}:` needs a name after it"))
        }
        Some(("fun", name)) => {
            Ok(Pattern::Function { glob: WildMatch::new(name), demangled: demangle(name) })
        }
        Some(("obj", path)) => Ok(Pattern::Object(WildMatch::new(path))),
        Some(("src", place)) => {
            let Some((file, number)) = place.rsplit_once(':') else {
                return Ok(Pattern::Source { file: WildMatch::new(place), line: None });
            };
            let line =
                number.trim().parse().map_err(|_| format!("`{number}` is no line number"))?;
            Ok(Pattern::Source { file: WildMatch::new(file.trim()), line: Some(line) })
        }
        _ => Err(format!("expected `fun:`, `obj:`, `src:`, `...` or `}}`, found `{line}`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_has_its_line_and_cause() {
        for (text, line, cause) in [
            ("# note\n\nlake:foo", 3, "expected `{` or `leak:PATTERN`"),
            ("leak: ", 1, "needs a function"),
            ("{\nname\nMemcheck:Leak\nfun:f", 1, "no closing"),
            ("{\nname\nMemcheck:Leak\nfun:f\n{\n}", 1, "no closing"),
            ("{\nMemcheck:Leak\nfun:f\n}", 3, "after the name"),
            ("{\nname\nMemcheck:Leek\nfun:f\n}", 3, "no kind of error"),
            ("{\nname\nMemcheck:Leak\nmatch-leak-kinds: some\nfun:f\n}", 4, "`some`"),
            ("{\nname\nMemcheck:Leak\nfunction:f\n}", 4, "expected `fun:`"),
            ("{\nname\nMemcheck:Leak\nsrc:a.c:x\n}", 4, "no line number"),
            ("{\nname\nMemcheck:Leak\n...\n}", 1, "at least one"),
            ("# opnew suppressions, version 2", 1, "newer opnew"),
        ] {
            let fault = rules(text).err().unwrap();
            assert!(fault.0 == line && fault.1.contains(cause), "{text:?}: {fault:?}");
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_alike_in_any_layout() {
        let valid = "leak:^lib*.so$\n{\nname\nMemcheck:Leak\nmatch-leak-kinds: definite\nfun:_Znwm\n...\n\
                     src:a.cpp:12\nobj:*/libé.so\n}\n{\nb\nMemcheck:Param\nwrite(buf)\nfun:f?\n}\n";
        let letters: Vec<char> = valid.chars().collect();
        let outcome = |text: &str| rules(text).map(|rules| rules.len());
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut damaged = letters.clone();
            for _ in 0..random.usize(1..4) {
                let (at, from) = (random.usize(..damaged.len()), random.usize(..letters.len()));
                let end = damaged.len().min(at + random.usize(..8));
                damaged.splice(at..end, letters[from..].iter().copied().take(random.usize(..8)));
            }
            let text = String::from_iter(damaged);
            assert_eq!(outcome(&text), outcome(&text.replace('\n', " \r\n\t")), "{text:?}");
            match outcome(&text) {
                Ok(_) => read += 1,
                Err((line, _)) => assert!((1..=text.lines().count()).contains(&line), "{text:?}"),
            }
        }
        assert!((1000..19_000).contains(&read), "{read} were read");
    }

    #[test]
    fn suppressions_of_other_errors_are_passed_over() {
        let text = "{\na\nMemcheck:Param\nwrite(buf)\nfun:f\n}\n{\nb\nHelgrind:Race\nfun:f\n}\n\
                    {\nc\nMemcheck:Leak\nmatch-leak-kinds: possible\nfun:f\n}\n{\nd\ndrd,Memcheck:Addr8\nfun:f\n}";
        assert_eq!(rules(text).unwrap().len(), 1);
    }
}
