//! Memcheck's XML log, in version 4 of its protocol.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use opnew_symbols::{Stack, printable};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::Log;
use super::error::Error;
use crate::words::signal_name;

fn leaf(xml: &mut Writer<impl Write>, name: &str, text: impl Display) -> io::Result<()> {
    xml.create_element(name)
        .write_text_content(BytesText::new(&printable(&text.to_string())))
        .map(drop)
}

fn node<W: Write>(
    xml: &mut Writer<W>,
    name: &str,
    content: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    xml.create_element(name).write_inner_content(content).map(drop)
}

fn status(xml: &mut Writer<impl Write>, state: &str, time: Duration) -> io::Result<()> {
    let (seconds, millis) = (time.as_secs(), time.subsec_millis());
    let (days, hours, minutes) = (seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60);
    node(xml, "status", |xml| {
        leaf(xml, "state", state)?;
        leaf(
            xml,
            "time",
            format!("{days:02}:{hours:02}:{minutes:02}:{:02}.{millis:03}", seconds % 60),
        )
    })
}

fn command_line(
    xml: &mut Writer<impl Write>,
    name: &str,
    words: &[std::ffi::OsString],
) -> io::Result<()> {
    node(xml, name, |xml| {
        let mut words = words.iter().enumerate();
        words.try_for_each(|(index, word)| {
            leaf(xml, if index == 0 { "exe" } else { "arg" }, word.display())
        })
    })
}

impl Log<'_> {
    /// `tool_words` is the command line up to the program, and `elapsed` the time of the whole run.
    pub fn write_xml(
        &self,
        out: &mut impl Write,
        tool_words: &[std::ffi::OsString],
        elapsed: Duration,
    ) -> io::Result<()> {
        let xml = &mut Writer::new_with_indent(&mut *out, ' ', 2);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", None, None)))?;
        node(xml, "valgrindoutput", |xml| {
            leaf(xml, "protocolversion", 4)?;
            leaf(xml, "protocoltool", "memcheck")?;
            node(xml, "preamble", |xml| {
                self.preamble()
                    .iter()
                    .chain(&self.report.gaps)
                    .try_for_each(|line| leaf(xml, "line", line))
            })?;
            leaf(xml, "pid", self.process.pid)?;
            leaf(xml, "ppid", self.process.parent_pid)?;
            leaf(xml, "tool", "memcheck")?;
            self.options
                .xml_user_comment
                .iter()
                .try_for_each(|comment| leaf(xml, "usercomment", comment))?;
            node(xml, "args", |xml| {
                command_line(xml, "vargv", tool_words)?;
                command_line(xml, "argv", &self.process.arguments)
            })?;
            status(xml, "RUNNING", Duration::ZERO)?;
            let (leaks, mistakes): (Vec<_>, Vec<_>) =
                self.shown().enumerate().partition(|(_, error)| error.leaked.is_some());
            mistakes.iter().try_for_each(|&(id, error)| self.xml_error(xml, id, error))?;
            for crash in &self.report.crashes {
                node(xml, "fatal_signal", |xml| {
                    leaf(xml, "tid", 1)?;
                    leaf(xml, "signo", crash.facts.signal)?;
                    leaf(xml, "signame", signal_name(crash.facts.signal))?;
                    self.xml_stack(xml, &crash.stack)
                })?;
            }
            status(xml, "FINISHED", elapsed)?;
            leaks.iter().try_for_each(|&(id, error)| self.xml_error(xml, id, error))?;
            node(xml, "errorcounts", |xml| {
                mistakes.iter().try_for_each(|(id, error)| {
                    node(xml, "pair", |xml| {
                        leaf(xml, "count", error.count)
                            .and_then(|()| leaf(xml, "unique", format!("{id:#x}")))
                    })
                })
            })?;
            node(xml, "suppcounts", |_| Ok(()))
        })?;
        writeln!(out)?;
        out.flush()
    }

    fn xml_error(&self, xml: &mut Writer<impl Write>, id: usize, error: &Error) -> io::Result<()> {
        node(xml, "error", |xml| {
            leaf(xml, "unique", format!("{id:#x}"))?;
            leaf(xml, "tid", 1)?;
            leaf(xml, "kind", error.kind)?;
            match error.leaked {
                None => leaf(xml, "what", &error.what)?,
                Some(amount) => node(xml, "xwhat", |xml| {
                    leaf(xml, "text", &error.what)?;
                    leaf(xml, "leakedbytes", amount.bytes)?;
                    leaf(xml, "leakedblocks", amount.blocks)
                })?,
            }
            self.xml_stack(xml, error.stack)?;
            for (text, stack) in &error.details {
                leaf(xml, "auxwhat", text)?;
                stack.map_or(Ok(()), |stack| self.xml_stack(xml, stack))?;
            }
            error.suppression.iter().try_for_each(|text| {
                node(xml, "suppression", |xml| {
                    xml.create_element("rawtext").write_text_content(BytesText::new(text)).map(drop)
                })
            })
        })
    }

    fn xml_stack(&self, xml: &mut Writer<impl Write>, stack: &Stack) -> io::Result<()> {
        node(xml, "stack", |xml| {
            stack.iter().take(self.options.num_callers).try_for_each(|frame| {
                let (directory, file) = frame
                    .file
                    .as_deref()
                    .map(|path| path.rsplit_once('/').unwrap_or((".", path)))
                    .unzip();
                let line = frame.line.map(|line| line.to_string());
                let parts = [
                    ("obj", frame.module.as_deref()),
                    ("fn", self.function(frame)),
                    ("dir", directory),
                    ("file", file),
                    ("line", line.as_deref()),
                ];
                node(xml, "frame", |xml| {
                    leaf(xml, "ip", format!("{:#X}", frame.offset))?;
                    parts.into_iter().try_for_each(|(name, text)| {
                        text.map_or(Ok(()), |text| leaf(xml, name, text))
                    })
                })
            })
        })
    }
}
