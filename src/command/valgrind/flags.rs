//! Memcheck's command line. It is `--flag=value` throughout, so each word stands alone.

use super::log_target::LogTarget;
use crate::check::arguments::MAX_DEPTH;
use anyhow::{Context, Result, anyhow, bail, ensure};
use opnew_findings::valgrind::{LeakCheck, LeakKinds, Options};
use opnew_format::check::{Guard, Settings};
use std::path::PathBuf;
use std::str::FromStr;

/// Flags that tune Valgrind's own machinery, and change nothing that is reported.
const WITHOUT_EFFECT: &[&str] = &[
    "-v",
    "--verbose",
    "-s",
    "--show-error-list",
    "--error-limit",
    "--time-stamp",
    "--default-suppressions",
    "--leak-resolution",
    "--leak-check-heuristics",
    "--keep-stacktraces",
    "--keep-debuginfo",
    "--show-below-main",
    "--read-inline-info",
    "--read-var-info",
    "--enable-debuginfod",
    "--allow-mismatched-debuginfo",
    "--run-libc-freeres",
    "--run-cxx-freeres",
    "--freelist-big-blocks",
    "--redzone-size",
    "--alignment",
    "--max-stackframe",
    "--main-stacksize",
    "--valgrind-stacksize",
    "--max-threads",
    "--fair-sched",
    "--smc-check",
    "--sim-hints",
    "--soname-synonyms",
    "--sigill-diagnostics",
    "--dsymutil",
    "--vgdb",
    "--vgdb-prefix",
    "--input-fd",
    "--partial-loads-ok",
    "--workaround-gcc296-bugs",
    "--merge-recursive-frames",
    "--num-transtab-sectors",
    "--unw-stack-scan-thresh",
    "--unw-stack-scan-frames",
    "--show-emwarns",
    "--px-default",
    "--command-line-only",
    "--vgdb-poll",
    "--aspace-minaddr",
    "--kernel-variant",
    "--require-text-symbol",
    "--ignore-range-below-sp",
    "--xtree-memory-file",
    "--xtree-leak-file",
];

/// Flags that ask for something out of opnew's reach, unless they are set to `no`.
const OUT_OF_REACH: &[(&str, &str)] = &[
    ("--track-origins", "uninitialised values are not checked"),
    ("--undef-value-errors", "uninitialised values are not checked"),
    ("--expensive-definedness-checks", "uninitialised values are not checked"),
    ("--track-fds", "file descriptors are not tracked"),
    ("--show-realloc-size-zero", "realloc to zero bytes is not reported"),
    ("--malloc-fill", "new blocks are not filled"),
    ("--free-fill", "released blocks get opnew's own pattern"),
    ("--vgdb-error", "there is no gdbserver; use `opnew check --stop`"),
    ("--vgdb-stop-at", "there is no gdbserver; use `opnew check --stop`"),
    ("--ignore-ranges", "addresses cannot be exempted; use a suppression"),
    ("--xtree-memory", "there are no execution trees; use `opnew profile`"),
    ("--xtree-leak", "there are no execution trees; use `opnew profile`"),
    ("--extra-debuginfo-path", "set OPNEW_DEBUG_DIRS instead"),
];

pub struct Flags {
    pub settings: Settings,
    pub log: Options,
    pub text_to: LogTarget,
    pub xml: bool,
    pub xml_to: Option<LogTarget>,
    pub error_exitcode: u8,
    pub suppressions: Vec<PathBuf>,
    pub skip_programs: Vec<String>,
    pub skip_arguments: Vec<String>,
    pub silent_after_fork: bool,
    /// What was asked for and will not be done.
    pub notices: Vec<String>,
}

impl Flags {
    pub fn parse<'a>(words: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut flags = Self {
            settings: Settings { guard: Guard::After, children: false, ..Settings::DEFAULT },
            log: Options::default(),
            text_to: LogTarget::Descriptor(2),
            xml: false,
            xml_to: None,
            error_exitcode: 0,
            suppressions: Vec::new(),
            skip_programs: Vec::new(),
            skip_arguments: Vec::new(),
            silent_after_fork: false,
            notices: Vec::new(),
        };
        for word in words {
            flags.apply(word).with_context(|| format!("bad option {word}"))?;
        }
        ensure!(!flags.xml || flags.xml_to.is_some(), "--xml=yes needs --xml-file or --xml-fd");
        ensure!(
            !flags.settings.stop || flags.error_exitcode != 0,
            "--exit-on-first-error=yes needs --error-exitcode"
        );
        if flags.xml {
            flags.log.leak_check = LeakCheck::Full;
        }
        let Options {
            leak_check, show_leak_kinds, errors_for_leak_kinds, quiet, num_callers, ..
        } = flags.log;
        flags.settings.leaks = leak_check != LeakCheck::No;
        flags.settings.list_reachable =
            show_leak_kinds.reachable || errors_for_leak_kinds.reachable || !quiet;
        flags.settings.depth = num_callers.clamp(Settings::DEFAULT.depth, MAX_DEPTH.into());
        Ok(flags)
    }

    fn apply(&mut self, word: &str) -> Result<()> {
        let (flag, value) = word.split_once('=').unwrap_or((word, ""));
        // Shared option files give each flag its tool: `--memcheck:leak-check=full`.
        let flag = &*match flag.split_once(':') {
            Some(("--memcheck", name)) => format!("--{name}"),
            Some(_) => return Ok(()),
            None => flag.to_owned(),
        };
        let yes = || choose(value, &[("yes", true), ("no", false)]);
        let list = || value.split(',').map(str::to_owned);
        let kinds = || value.parse::<LeakKinds>().map_err(|cause| anyhow!(cause));
        let log = &mut self.log;
        match flag {
            "--tool" => ensure!(
                value == "memcheck",
                "opnew stands in for memcheck only; for heap profiles use `opnew profile`"
            ),
            "-q" | "--quiet" => log.quiet = true,
            "--leak-check" => {
                use LeakCheck::{Full, No, Summary};
                log.leak_check = choose(
                    value,
                    &[("no", No), ("summary", Summary), ("yes", Full), ("full", Full)],
                )?;
            }
            "--show-leak-kinds" => log.show_leak_kinds = kinds()?,
            "--errors-for-leak-kinds" => log.errors_for_leak_kinds = kinds()?,
            "--show-reachable" if yes()? => log.show_leak_kinds = LeakKinds::ALL,
            "--show-reachable" => log.show_leak_kinds.reachable = false,
            "--show-possibly-lost" => drop(yes()?),
            "--show-mismatched-frees" => log.show_mismatched_frees = yes()?,
            "--gen-suppressions" => {
                log.gen_suppressions =
                    choose(value, &[("no", false), ("yes", true), ("all", true)])?
            }
            "--demangle" => log.demangle = yes()?,
            "--num-callers" => log.num_callers = number::<std::num::NonZeroUsize>(value)?.get(),
            "--fullpath-after" => log.fullpath_after.push(value.to_owned()),
            "--error-markers" => {
                let (begin, end) =
                    value.split_once(',').context("expected two markers with a comma between")?;
                log.error_markers = Some((begin.to_owned(), end.to_owned()));
            }
            "--xml-user-comment" => log.xml_user_comment = Some(value.to_owned()),
            "--error-exitcode" => self.error_exitcode = number::<i64>(value)? as u8,
            "--exit-on-first-error" => self.settings.stop = yes()?,
            "--freelist-vol" => self.settings.quarantine = number(value)?,
            "--guard" => {
                self.settings.guard = choose(
                    value,
                    &[("after", Guard::After), ("before", Guard::Before), ("no", Guard::Off)],
                )?;
            }
            "--suppressions" => self.suppressions.push(value.into()),
            "--log-file" => self.text_to = LogTarget::file(value)?,
            "--log-fd" => self.text_to = LogTarget::Descriptor(number(value)?),
            "--xml" => self.xml = yes()?,
            "--xml-file" => self.xml_to = Some(LogTarget::file(value)?),
            "--xml-fd" => self.xml_to = Some(LogTarget::Descriptor(number(value)?)),
            "--log-socket" | "--xml-socket" => bail!("opnew writes only to files and descriptors"),
            "--trace-children" => self.settings.children = yes()?,
            "--trace-children-skip" => self.skip_programs.extend(list()),
            "--trace-children-skip-by-arg" => self.skip_arguments.extend(list()),
            "--child-silent-after-fork" => self.silent_after_fork = yes()?,
            _ if WITHOUT_EFFECT.contains(&flag) => {}
            _ => {
                let (_, why) = OUT_OF_REACH
                    .iter()
                    .find(|(known, _)| *known == flag)
                    .context("opnew does not know it; see --help")?;
                self.notices.extend(
                    (!["no", "none"].contains(&value))
                        .then(|| format!("{word} has no effect: {why}")),
                );
            }
        }
        Ok(())
    }
}

fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T> {
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    choices
        .iter()
        .find(|(name, _)| *name == value)
        .map(|&(_, choice)| choice)
        .with_context(|| format!("expected one of {}", names()))
}

fn number<T: FromStr>(value: &str) -> Result<T> {
    value.parse().map_err(|_| anyhow!("expected a number in its range"))
}
