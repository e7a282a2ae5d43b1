//! Shows a stack: the program's own line, with the library's frames folded around it.

use std::io::{self, Write};
use std::sync::Arc;

use opnew_symbols::{Frame, Stack, blamed_depth, printable};

use super::{Palette, TextWriter};
use crate::words::counted;

/// The callers that are shown for the mistake itself, and for each note.
const CALLERS: usize = 8;
const NOTE_CALLERS: usize = 3;
/// The characters of a long source line that are shown on each side of the column.
const REACH: usize = 100;

impl<W: Write> TextWriter<'_, W> {
    pub(super) fn place(
        &mut self,
        stack: &Stack,
        label: Option<&str>,
        primary: bool,
    ) -> io::Result<()> {
        let Palette { margin, error, .. } = self.palette;
        let blamed = blamed_depth(stack);
        let Some(frame) = stack.get(blamed) else {
            return label.map_or(Ok(()), |label| self.aside(2, label));
        };
        let number = frame.line.unwrap_or(0);
        let width = number.to_string().len().max(2);
        let function = self.function(frame).map(|name| format!(" in {name}")).unwrap_or_default();
        writeln!(self.out, "{:width$}{margin}-->{margin:#} {}{function}", "", frame.location())?;

        let bar = format!("{:width$} {margin}|{margin:#}", "");
        match self.explainer.sources.line(frame).map(|line| excerpt(&line, frame.column)) {
            Some((text, caret)) if primary => {
                let label = label.map(|label| format!(" {}", printable(label))).unwrap_or_default();
                writeln!(self.out, "{bar}\n{margin}{number:width$} |{margin:#} {text}")?;
                writeln!(self.out, "{bar} {:caret$}{error}^{label}{error:#}\n{bar}", "")?;
            }
            Some((text, _)) => writeln!(self.out, "{margin}{number:width$} |{margin:#} {text}")?,
            None => label.map_or(Ok(()), |label| self.aside(width, label))?,
        }
        for text in self.callees(&stack[..blamed]) {
            self.aside(width, &text)?;
        }
        for text in self.callers(&stack[blamed..], if primary { CALLERS } else { NOTE_CALLERS }) {
            self.aside(width, &text)?;
        }
        Ok(())
    }

    fn aside(&mut self, width: usize, text: &str) -> io::Result<()> {
        let margin = self.palette.margin;
        writeln!(self.out, "{:width$} {margin}={margin:#} {}", "", printable(text))
    }

    fn function(&self, frame: &Frame) -> Option<String> {
        match &frame.function {
            Some(name) if self.layout.all_frames => Some(printable(name).into_owned()),
            _ => frame.short_function(),
        }
    }

    fn describe(&self, frame: &Frame) -> String {
        self.function(frame)
            .map_or_else(|| frame.location(), |name| format!("{name} at {}", frame.location()))
    }

    /// The library's frames inside the program's line, of which the outermost says the most.
    fn callees(&self, frames: &[Arc<Frame>]) -> Vec<String> {
        if self.layout.all_frames {
            return frames.iter().map(|frame| format!("inside {}", self.describe(frame))).collect();
        }
        let Some(called) = frames.last() else { return Vec::new() };
        let name = self.function(called).unwrap_or_else(|| called.location());
        vec![match frames.len() as u64 - 1 {
            0 => format!("inside {name}"),
            more => format!("inside {name} and {}", counted(more, "more library frame")),
        }]
    }

    /// One line for each caller of `frames[0]`, or for each run of library frames among them.
    fn callers(&self, frames: &[Arc<Frame>], limit: usize) -> Vec<String> {
        let unfolded = self.layout.all_frames || !frames[0].own;
        let last = if unfolded {
            frames.len() - 1
        } else {
            frames.iter().rposition(|frame| frame.own).unwrap_or(0)
        };
        let mut lines = Vec::new();
        let mut at = 1;
        while at <= last {
            if lines.len() == limit && at < last && !self.layout.all_frames {
                lines.push(format!("and {}", counted((last + 1 - at) as u64, "more frame")));
                break;
            }
            let library = frames[at..].iter().take_while(|frame| !frame.own && !unfolded).count();
            let repeats = frames[at..]
                .iter()
                .take_while(|frame| frame.to_string() == frames[at].to_string())
                .count();
            let how = if frames[at - 1].inlined { "inlined into" } else { "called from" };
            lines.push(match (library, repeats) {
                (2.., _) => format!("through {}", counted(library as u64, "library frame")),
                (_, 2..) => format!("{how} {}, {repeats} levels deep", self.describe(&frames[at])),
                _ => format!("{how} {}", self.describe(&frames[at])),
            });
            at += library.max(repeats);
        }
        lines
    }
}

/// A source line that is fit to print, and how far into it the column is.
fn excerpt(line: &str, column: Option<u32>) -> (String, usize) {
    let indent = line.len() - line.trim_start().len();
    let at =
        column.map(|column| column as usize - 1).filter(|&at| at < line.len()).unwrap_or(indent);
    let (before, after) = line.split_at(line.floor_char_boundary(at));
    let [before, after] =
        [before, after.trim_end()].map(|text| printable(&text.replace('\t', "    ")).into_owned());
    let before = match before.char_indices().nth_back(REACH) {
        Some((cut, _)) => format!("…{}", &before[cut..]),
        None => before,
    };
    let after = match after.char_indices().nth(REACH) {
        Some((cut, _)) => format!("{}…", &after[..cut]),
        None => after,
    };
    (format!("{before}{after}"), before.chars().count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_follows_tabs_and_multibyte_text() {
        assert_eq!(excerpt("\t/*é*/ delete p;", Some(9)), ("    /*é*/ delete p;".into(), 10));
        assert_eq!(excerpt("  delete p;", None).1, 2);
        assert_eq!(excerpt("  delete p;", Some(99)).1, 2);
    }

    #[test]
    fn a_long_line_is_cut_around_the_column() {
        let (text, caret) = excerpt(&format!("{0}X{0}", "a".repeat(5000)), Some(5001));
        assert!(text.chars().count() < 3 * REACH);
        assert_eq!(text.chars().nth(caret), Some('X'));
    }
}
