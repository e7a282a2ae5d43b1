//! Writes suppressions in Valgrind's format, which both tools then read.

use std::collections::HashSet;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use opnew_symbols::{first_own, printable};

use super::Suppressions;
use super::subject::{Class, Subject};
use crate::Finding;

pub(super) const HEADER: &str = "# opnew suppressions, version";
pub(super) const VERSION: u32 = 1;

/// Valgrind reads no more than 24 frames of a suppression.
const MAX_FRAMES: usize = 20;
/// Enough to tell one use of a helper from another, and few enough to survive changes further out.
const OWN_FRAMES: usize = 4;

/// Adds to the file a suppression for each finding that it does not cover yet, and counts them.
pub fn append_suppressions(path: &Path, findings: &[Finding]) -> io::Result<usize> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    // The runs of a test suite may share one file.
    file.lock()?;
    let is_new = file.metadata()?.len() == 0;
    let present = if is_new {
        Suppressions::default()
    } else {
        Suppressions::read(&[path.to_owned()]).map_err(io::Error::other)?
    };
    if !is_new && std::str::from_utf8(&std::fs::read(path)?).is_err() {
        return Err(io::Error::other("it is not UTF-8, so nothing can be added to it"));
    }
    let mut seen = HashSet::new();
    let uncovered = findings.iter().filter(|finding| !present.cover(finding));
    let added: Vec<_> =
        uncovered.filter_map(suppression_for).filter(|text| seen.insert(text.clone())).collect();
    let header = if is_new { format!("{HEADER} {VERSION}\n") } else { String::new() };
    file.write_all(added.iter().fold(header, |text, more| text + "\n" + more).as_bytes())?;
    Ok(added.len())
}

pub(crate) fn suppression_for(finding: &Finding) -> Option<String> {
    let Subject { class, entry, stack } = Subject::of(finding)?;
    let place = first_own(stack).and_then(|frame| frame.short_function());
    let mut lines = vec![format!(
        "{} in {}",
        finding.kind().name(),
        place.as_deref().unwrap_or("an unnamed function")
    )];
    let selector: &[&str] = match class {
        Class::Leak | Class::Reachable => &["Memcheck:Leak", "match-leak-kinds: definite"],
        Class::Free | Class::WrongSize => &["Memcheck:Free"],
        Class::Access => &["Memcheck:Addr1"],
        Class::Damage => &["opnew:Damage"],
    };
    lines.extend(selector.iter().map(|&line| line.to_owned()));
    lines.extend((!entry.is_empty()).then(|| "fun:*".to_owned()));
    let mut own = 0;
    let mut after_inlined = false;
    for frame in stack {
        if own == OWN_FRAMES || lines.len() >= MAX_FRAMES {
            break;
        }
        // Valgrind's name for an inlined call depends on its version.
        if frame.inlined && !frame.own {
            lines.extend((!std::mem::replace(&mut after_inlined, true)).then(|| "...".to_owned()));
            continue;
        }
        after_inlined = false;
        own += usize::from(frame.own);
        lines.push(match (&frame.symbol, &frame.module) {
            // Constructors and destructors have two symbols, and Valgrind may know either.
            (Some(symbol), _) => format!(
                "fun:{}",
                symbol.replace("C2E", "C?E").replace("C2I", "C?I").replace("D2Ev", "D?Ev")
            ),
            (None, Some(module)) => {
                format!("obj:*/{}", module.rsplit('/').next().unwrap_or(module))
            }
            (None, None) => "fun:*".to_owned(),
        });
    }
    let body: String = lines.iter().map(|line| format!("   {}\n", printable(line))).collect();
    (!stack.is_empty()).then(|| format!("{{\n{body}}}\n"))
}
