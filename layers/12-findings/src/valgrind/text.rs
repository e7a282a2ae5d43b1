//! Memcheck's text log.

use std::io::{self, Write};

use opnew_format::check::Amount;
use opnew_symbols::{Frame, Stack, printable};

use super::error::Error;
use super::{LeakCheck, Log};
use crate::words::{grouped, signal_name};

impl Log<'_> {
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let verbose = !self.options.quiet;
        if verbose {
            self.lines(out, self.preamble())?;
            self.lines(out, [""])?;
        }
        self.write_notices(out)?;
        for error in self.shown().filter(|error| error.leaked.is_none()) {
            self.error(out, error)?;
        }
        for crash in &self.report.crashes {
            let signal = crash.facts.signal;
            self.lines(
                out,
                [format!(
                    "Process terminating with default action of signal {signal} ({})",
                    signal_name(signal)
                )],
            )?;
            self.stack(out, &crash.stack)?;
            self.lines(out, [""])?;
        }
        if verbose {
            self.heap_summary(out)?;
        }
        for error in self.shown().filter(|error| error.leaked.is_some()) {
            self.error(out, error)?;
        }
        if verbose {
            self.closing_summaries(out)?;
        }
        out.flush()
    }

    /// What was not checked, which even a quiet log holds.
    pub fn write_notices(&self, out: &mut impl Write) -> io::Result<()> {
        self.lines(out, self.report.gaps.iter().map(|gap| format!("opnew: {gap}")))?;
        out.flush()
    }

    fn lines(
        &self,
        out: &mut impl Write,
        lines: impl IntoIterator<Item: AsRef<str>>,
    ) -> io::Result<()> {
        lines.into_iter().try_for_each(|line| {
            writeln!(out, "=={}== {}", self.process.pid, printable(line.as_ref()))
        })
    }

    fn error(&self, out: &mut impl Write, error: &Error) -> io::Result<()> {
        let markers = self.options.error_markers.as_ref();
        self.lines(out, markers.map(|(begin, _)| begin).into_iter().chain([&error.what]))?;
        self.stack(out, error.stack)?;
        for (text, stack) in &error.details {
            self.lines(out, [format!(" {text}")])?;
            stack.map_or(Ok(()), |stack| self.stack(out, stack))?;
        }
        self.lines(out, [""].into_iter().chain(markers.map(|(_, end)| &**end)))?;
        out.write_all(error.suppression.as_deref().unwrap_or_default().as_bytes())
    }

    fn stack(&self, out: &mut impl Write, stack: &Stack) -> io::Result<()> {
        let frames =
            stack.iter().take(self.options.num_callers).enumerate().map(|(depth, frame)| {
                let place = match (&frame.file, frame.line, &frame.module) {
                    (Some(file), Some(line), _) => format!(" ({}:{line})", self.source_path(file)),
                    (.., Some(module)) => format!(" (in {module})"),
                    _ => String::new(),
                };
                let lead = if depth == 0 { "at" } else { "by" };
                format!(
                    "   {lead} {:#X}: {}{place}",
                    frame.offset,
                    self.function(frame).unwrap_or("???")
                )
            });
        self.lines(out, frames)
    }

    pub(super) fn function<'f>(&self, frame: &'f Frame) -> Option<&'f str> {
        if self.options.demangle { frame.function.as_deref() } else { frame.symbol.as_deref() }
    }

    fn source_path<'p>(&self, path: &'p str) -> &'p str {
        match &self.options.fullpath_after[..] {
            [] => path.rsplit('/').next().unwrap_or(path),
            starts => starts
                .iter()
                .find_map(|start| path.split_once(&**start))
                .map_or(path, |(_, rest)| rest),
        }
    }

    fn in_use(&self) -> Amount {
        let totals = &self.report.totals;
        if totals.leak_scans == 0 {
            let blocks = totals.allocations.saturating_sub(totals.frees);
            return Amount {
                blocks,
                bytes: totals.bytes_allocated.saturating_sub(totals.bytes_freed),
            };
        }
        let mut sum = self.leaks.definite;
        for amount in [self.leaks.indirect, self.leaks.reachable, self.leaks.suppressed] {
            sum += amount;
        }
        sum
    }

    fn heap_summary(&self, out: &mut impl Write) -> io::Result<()> {
        let totals = &self.report.totals;
        let [allocations, frees, bytes] =
            [totals.allocations, totals.frees, totals.bytes_allocated].map(grouped);
        let in_use = format!("    in use at exit: {}", bytes_in_blocks(self.in_use()));
        let usage = format!(
            "  total heap usage: {allocations} allocs, {frees} frees, {bytes} bytes allocated"
        );
        self.lines(out, ["HEAP SUMMARY:", &in_use, &usage, ""])
    }

    fn closing_summaries(&self, out: &mut impl Write) -> io::Result<()> {
        let leaks = &self.leaks;
        if self.report.totals.leak_scans > 0 && self.in_use().blocks == 0 {
            self.lines(out, ["All heap blocks were freed -- no leaks are possible", ""])?;
        } else if self.report.totals.leak_scans > 0 {
            let rows = [
                ("definitely lost", leaks.definite),
                ("indirectly lost", leaks.indirect),
                ("possibly lost", Amount::default()),
                ("still reachable", leaks.reachable),
                ("suppressed", leaks.suppressed),
            ];
            self.lines(out, ["LEAK SUMMARY:"])?;
            self.lines(
                out,
                rows.map(|(name, amount)| format!("{name:>18}: {}", bytes_in_blocks(amount))),
            )?;
            if self.options.leak_check == LeakCheck::Summary && leaks.definite.blocks > 0 {
                self.lines(out, ["Rerun with --leak-check=full to see details of leaked memory"])?;
            }
            self.lines(out, [""])?;
        }
        let suppressed = &self.report.suppressed;
        self.lines(
            out,
            [format!(
                "ERROR SUMMARY: {} errors from {} contexts (suppressed: {} from {})",
                self.error_count(),
                self.contexts(),
                suppressed.iter().map(|finding| finding.count).sum::<u64>(),
                suppressed.len()
            )],
        )
    }
}

fn bytes_in_blocks(amount: Amount) -> String {
    format!("{} bytes in {} blocks", grouped(amount.bytes), grouped(amount.blocks))
}
