//! Puts findings into words: the mistake first, then where, then what to do.

mod access;
mod crash;
mod leak;
pub(crate) mod names;
mod release;

use opnew_format::check::{Guard, Origin};
use opnew_symbols::{Stack, shorten};

use crate::finding::{Detail, Misuse};
use crate::words::{bytes, sized};
use crate::{FailedNew, Finding, Kind};
use opnew_symbols::Sources;

/// How to run the same check again.
#[derive(Clone)]
pub struct Rerun {
    /// The options to repeat, each with a space before it.
    pub options: String,
    /// The program and its arguments, quoted for a shell.
    pub program: String,
    pub guard: Guard,
    /// Whether guard pages were asked for, and not just for one site.
    pub guards_every_site: bool,
}

impl Rerun {
    pub fn command(&self, more_options: &str) -> String {
        format!("opnew check {more_options}{} -- {}", self.options, self.program)
    }
}

pub(crate) struct Explanation<'a> {
    pub title: String,
    /// Where to look first.
    pub stack: &'a Stack,
    /// What happens there.
    pub label: Option<String>,
    pub notes: Vec<Note<'a>>,
    pub help: Vec<String>,
}

pub(crate) struct Note<'a> {
    pub text: String,
    pub stack: Option<&'a Stack>,
}

impl<'a> Explanation<'a> {
    fn new(title: impl Into<String>, stack: &'a Stack) -> Self {
        Self { title: title.into(), stack, label: None, notes: Vec::new(), help: Vec::new() }
    }

    /// The title and the label, for formats that have room for one sentence.
    pub fn message(&self) -> String {
        match &self.label {
            Some(label) => format!("{}: {label}", self.title),
            None => self.title.clone(),
        }
    }

    fn note(&mut self, text: impl Into<String>) {
        self.notes.push(Note { text: text.into(), stack: None });
    }

    /// Adds a note about a place, if the place is known.
    fn note_at(&mut self, text: impl Into<String>, stack: Option<&'a Stack>) {
        if stack.is_some_and(|stack| !stack.is_empty()) {
            self.notes.push(Note { text: text.into(), stack });
        }
    }

    fn after_failure(mut self, failed: Option<&'a FailedNew>) -> Self {
        if let Some(failed) = failed {
            self.note_at(
                format!("this followed the failure of a new of {}, here", bytes(failed.size)),
                Some(&failed.stack),
            );
            self.help.push(format!("to reproduce it, run: {}", failed.command));
        }
        self
    }
}

pub struct Explainer {
    pub rerun: Rerun,
    pub(crate) sources: Sources,
}

impl Explainer {
    pub fn new(rerun: Rerun) -> Self {
        Self { rerun, sources: Sources::default() }
    }

    pub(crate) fn explain<'a>(&self, finding: &'a Finding) -> Explanation<'a> {
        let explanation = match (&finding.detail, finding.kind()) {
            (Detail::Leak(leak), _) => self.leak(finding, leak),
            (Detail::Misuse(misuse), Kind::MismatchedDelete) => {
                self.mismatched_delete(finding, misuse)
            }
            (Detail::Misuse(misuse), Kind::WrongSizeDelete) => {
                self.wrong_size_delete(finding, misuse)
            }
            (Detail::Misuse(misuse), Kind::DoubleDelete) => self.double_delete(finding, misuse),
            (Detail::Misuse(misuse), Kind::InvalidDelete) => self.invalid_delete(finding, misuse),
            (Detail::Misuse(misuse), _) => self.bad_access(finding, misuse),
        };
        explanation.after_failure(finding.failed_new.as_deref())
    }

    /// The type that a stack allocates, as its source line or `make_unique` says.
    fn allocated_type(&self, stack: &Stack) -> Option<String> {
        // Further in, `make_unique` is running a constructor, which allocates other things.
        let made = || names::argument_in_library(stack.get(..1)?, &["std::make_unique"]);
        self.sources.type_after_new(stack.first()?).or_else(made)
    }

    /// The class that a misused block was built as.
    fn class(&self, finding: &Finding, misuse: &Misuse) -> Option<String> {
        let from_site = || self.allocated_type(finding.allocated.as_ref()?);
        let is_object = misuse.facts.block.origin != Origin::Malloc;
        misuse.built_as.as_deref().map(shorten).or_else(|| from_site().filter(|_| is_object))
    }

    /// `a 40-byte block`, or better `a 40-byte Mesh`.
    fn block(&self, finding: &Finding, misuse: &Misuse) -> String {
        let sized = sized(misuse.facts.block.size);
        match (self.class(finding, misuse), misuse.facts.block.origin) {
            (Some(class), Origin::NewArray) => format!("{sized} array of `{class}`"),
            (Some(class), _) => format!("{sized} `{class}`"),
            (None, _) => format!("{sized} block"),
        }
    }

    /// The pointer that the program's own line of `stack` releases, as it is written there.
    fn released_expression(&self, stack: &Stack) -> Option<String> {
        let frame = stack.first().filter(|frame| frame.own)?;
        names::released_expression(&self.sources.line(frame)?).map(str::to_owned)
    }
}
