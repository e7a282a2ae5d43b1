//! Memcheck's text and XML, for the tools that read them.

mod error;
mod text;
mod xml;

use std::str::FromStr;

use opnew_format::check::Amount;

use error::Error;

use crate::{Explainer, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeakCheck {
    No,
    Summary,
    Full,
}

/// A set of Valgrind's kinds of leak. opnew takes an interior pointer for a reference, so no block
/// is ever "possibly lost".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeakKinds {
    pub definite: bool,
    pub indirect: bool,
    pub reachable: bool,
}

impl LeakKinds {
    pub const DEFINITE: Self = Self { definite: true, indirect: false, reachable: false };
    pub const ALL: Self = Self { definite: true, indirect: true, reachable: true };
}

impl FromStr for LeakKinds {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut kinds = Self::default();
        for kind in list.split(',').map(str::trim) {
            match kind {
                "definite" => kinds.definite = true,
                "indirect" => kinds.indirect = true,
                "reachable" => kinds.reachable = true,
                "all" => kinds = Self::ALL,
                "possible" | "none" => {}
                _ => {
                    return Err(format!(
                        "`{kind}` is none of definite, indirect, possible, reachable, all and none"
                    ));
                }
            }
        }
        Ok(kinds)
    }
}

/// The flags that decide what a log holds. The defaults are Valgrind's.
#[derive(Clone, Debug)]
pub struct Options {
    pub quiet: bool,
    pub leak_check: LeakCheck,
    pub show_leak_kinds: LeakKinds,
    pub errors_for_leak_kinds: LeakKinds,
    pub show_mismatched_frees: bool,
    pub gen_suppressions: bool,
    pub demangle: bool,
    pub num_callers: usize,
    /// Source paths are shown from after the first of these that they hold.
    pub fullpath_after: Vec<String>,
    pub error_markers: Option<(String, String)>,
    pub xml_user_comment: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            quiet: false,
            leak_check: LeakCheck::Summary,
            show_leak_kinds: LeakKinds::DEFINITE,
            errors_for_leak_kinds: LeakKinds::DEFINITE,
            show_mismatched_frees: true,
            gen_suppressions: false,
            demangle: true,
            num_callers: 12,
            fullpath_after: Vec::new(),
            error_markers: None,
            xml_user_comment: None,
        }
    }
}

/// What Memcheck would have logged for one process.
pub struct Log<'a> {
    process: &'a opnew_reader::Process,
    report: &'a Report,
    options: &'a Options,
    errors: Vec<Error<'a>>,
    leaks: LeakTotals,
}

#[derive(Default)]
struct LeakTotals {
    definite: Amount,
    indirect: Amount,
    reachable: Amount,
    suppressed: Amount,
}

impl<'a> Log<'a> {
    /// `report` is that of `process` alone.
    pub fn new(
        process: &'a opnew_reader::Process,
        report: &'a Report,
        explainer: &Explainer,
        options: &'a Options,
    ) -> Self {
        let mut errors = error::mistakes(report, explainer, options);
        let (records, leaks) = error::loss_records(report, explainer, options);
        errors.extend(records);
        Self { process, report, options, errors, leaks }
    }

    /// How many errors count towards `--error-exitcode`.
    pub fn error_count(&self) -> u64 {
        self.errors.iter().map(|error| error.count).sum()
    }

    fn contexts(&self) -> usize {
        self.errors.iter().filter(|error| error.count > 0).count()
    }

    fn shown(&self) -> impl Iterator<Item = &Error<'a>> {
        self.errors.iter().filter(|error| error.shown)
    }

    fn preamble(&self) -> [String; 3] {
        let words: Vec<_> =
            self.process.arguments.iter().map(|word| word.to_string_lossy()).collect();
        [
            format!(
                "opnew {}, a heap checker that speaks Memcheck's formats",
                env!("CARGO_PKG_VERSION")
            ),
            "Not checked: uninitialised values, system call arguments, stack and static arrays"
                .into(),
            format!("Command: {}", words.join(" ")),
        ]
    }
}
