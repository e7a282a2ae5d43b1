//! Findings that the user has chosen not to see, in Valgrind's or LeakSanitizer's format.

mod parse;
mod subject;
mod write;

use std::fmt;
use std::path::{Path, PathBuf};

use opnew_symbols::{Frame, Stack, printable};
use wildmatch::{WildMatch, WildMatchPattern};

use subject::{Class, Subject};
pub use write::append_suppressions;
pub(crate) use write::suppression_for;

use crate::Finding;

#[derive(Default)]
pub struct Suppressions(Vec<Rule>);

enum Rule {
    /// Valgrind's: the stack starts with these frames.
    Stack { classes: Vec<Class>, frames: Vec<Pattern> },
    /// LeakSanitizer's: any frame of a leak has this in its function, file or module.
    Anywhere(WildMatchPattern<'*', '\0'>),
}

enum Pattern {
    Function {
        glob: WildMatch,
        demangled: String,
    },
    Object(WildMatch),
    Source {
        file: WildMatch,
        line: Option<u32>,
    },
    /// `...`
    AnyFrames,
}

impl Suppressions {
    pub fn read(paths: &[PathBuf]) -> Result<Self, BadSuppression> {
        let mut rules = Vec::new();
        for path in paths {
            let bad = |line, cause| BadSuppression { path: path.clone(), line, cause };
            let text = opnew_symbols::read_text(path)
                .map_err(|error| bad(None, format!("cannot be read: {error}")))?;
            rules.extend(parse::rules(&text).map_err(|(line, cause)| bad(Some(line), cause))?);
        }
        Ok(Self(rules))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn cover(&self, finding: &Finding) -> bool {
        Subject::all_of(finding).any(|subject| self.0.iter().any(|rule| rule.matches(&subject)))
    }

    pub(crate) fn cover_reachable(&self, allocated: &Stack) -> bool {
        self.0.iter().any(|rule| rule.matches(&Subject::allocation(Class::Reachable, allocated)))
    }
}

impl Rule {
    fn matches(&self, subject: &Subject) -> bool {
        match self {
            Self::Stack { classes, frames } => {
                classes.contains(&subject.class) && starts_with(subject, frames)
            }
            Self::Anywhere(glob) => {
                let names = subject
                    .stack
                    .iter()
                    .flat_map(|frame| [&frame.function, &frame.file, &frame.module]);
                subject.class == Class::Leak && names.flatten().any(|name| glob.matches(name))
            }
        }
    }
}

/// Tracks every place in the stack that the patterns so far can have led to.
fn starts_with(subject: &Subject, patterns: &[Pattern]) -> bool {
    let entry = usize::from(!subject.entry.is_empty());
    let length = entry + subject.stack.len();
    let frame = |at: usize| at.checked_sub(entry).and_then(|at| subject.stack.get(at));
    let mut reached: Vec<_> = (0..=length).map(|at| at == 0).collect();
    for pattern in patterns {
        let any_frames = matches!(pattern, Pattern::AnyFrames);
        // Whether a call is inlined differs between builds, so such a frame need not be named.
        for at in 0..length {
            reached[at + 1] |=
                reached[at] && (any_frames || frame(at).is_some_and(|frame| frame.inlined));
        }
        if any_frames {
            continue;
        }
        let fits = |at| {
            frame(at).map_or_else(
                || pattern.matches_entry(&subject.entry),
                |frame| pattern.matches(frame),
            )
        };
        reached = (0..=length).map(|at| at > 0 && reached[at - 1] && fits(at - 1)).collect();
        if !reached.contains(&true) {
            return false;
        }
    }
    true
}

impl Pattern {
    fn matches(&self, frame: &Frame) -> bool {
        match self {
            Self::Function { glob, demangled } => {
                frame.function.as_deref() == Some(demangled)
                    || subject::names(frame).iter().any(|name| glob.matches(name))
            }
            Self::Object(glob) => frame.module.as_deref().is_some_and(|module| {
                // Valgrind knows a library by its real path, and the loader by a link to that.
                glob.matches(module)
                    || Path::new(module)
                        .canonicalize()
                        .is_ok_and(|real| glob.matches(&real.to_string_lossy()))
            }),
            Self::Source { file, line } => {
                frame.file.as_deref().is_some_and(|path| {
                    file.matches(path) || path.rsplit('/').take(1).any(|name| file.matches(name))
                }) && line.is_none_or(|line| frame.line == Some(line))
            }
            Self::AnyFrames => true,
        }
    }

    fn matches_entry(&self, names: &[&str]) -> bool {
        match self {
            Self::Function { glob, .. } => names.iter().any(|name| glob.matches(name)),
            Self::Object(glob) => {
                subject::VALGRIND_LIBRARIES.iter().any(|library| glob.matches(library))
            }
            Self::Source { file, .. } => file.matches("vg_replace_malloc.c"),
            Self::AnyFrames => true,
        }
    }
}

#[derive(Debug)]
pub struct BadSuppression {
    path: PathBuf,
    line: Option<usize>,
    cause: String,
}

impl fmt::Display for BadSuppression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path.display(), printable(&self.cause))
    }
}

impl std::error::Error for BadSuppression {}
