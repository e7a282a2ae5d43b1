//! `opnew report`: shows stored profiles.

use super::progress::with_progress;
use super::say;
use crate::destination::{Destination, unless_reader_left};
use anyhow::{Context, Result, ensure};
use opnew_report::render::{self, TextOptions};
use opnew_report::units::{bytes, counted};
use opnew_report::{Profile, Report, collect, merge};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Lines are cut to this where the output is no terminal.
const LOG_WIDTH: usize = 160;

#[derive(clap::Args)]
pub struct Arguments {
    /// Profiles, which are added together. That of a run that still goes on gives a snapshot
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write every figure as JSON; - is standard output
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a self-contained page with a timeline and a flame graph
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a heap profile for pprof and its collectors
    #[arg(long, value_name = "FILE")]
    pprof: Option<PathBuf>,
    /// Store the merged profile, or the snapshot
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show what has changed since this profile
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit with 1 if the peak of any process is above SIZE
    #[arg(long, value_name = "SIZE", value_parser = opnew_options::parse_size)]
    max_peak: Option<u64>,
    /// Rows in each table of the summary
    #[arg(long, value_name = "ROWS", default_value_t = 3)]
    top: u16,
}

type Renderer = fn(&Report, &Profile, &mut dyn Write) -> io::Result<()>;

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let formats: [(&Option<PathBuf>, Renderer); 4] = [
        (&arguments.json, |report, _, output| render::json(report, output)),
        (&arguments.html, |report, _, output| render::html(report, output)),
        (&arguments.pprof, |_, profile, output| render::pprof(profile, output)),
        (&arguments.output, |_, profile, output| profile.write(output)),
    ];
    let inputs = || arguments.files.iter().chain(&arguments.baseline);
    let prepare = |(name, renderer): (&Option<PathBuf>, _)| {
        Some(Destination::prepare(name.as_ref()?, inputs()).map(|file| (file, renderer)))
    };
    let outputs: Vec<(Destination, Renderer)> =
        formats.into_iter().filter_map(prepare).collect::<Result<_>>()?;
    Destination::ensure_distinct(outputs.iter().map(|(file, _)| file))?;

    let profile = with_progress("reading", || {
        arguments.files.iter().map(|path| read(path)).collect::<Result<_>>().map(merge)
    })?;
    let baseline = arguments.baseline.as_deref().map(read).transpose()?;
    let mut report = with_progress("analysing", || Report::new(&profile));
    if let Some(baseline) = &baseline {
        report.compare_with(&Report::new(baseline));
    }
    for (file, renderer) in &outputs {
        with_progress(&format!("writing {:?}", file.name), || {
            file.write(|output| renderer(&report, &profile, output))
        })?;
    }
    if !outputs.iter().any(|(file, _)| file.is_standard_output()) {
        unless_reader_left(summarise(&report, &arguments, outputs.is_empty()))
            .context("cannot write the summary")?;
    }
    arguments.max_peak.map_or(Ok(ExitCode::SUCCESS), |budget| judge_peak(&profile, budget))
}

/// Fails where the profile cannot tell.
fn judge_peak(profile: &Profile, budget: u64) -> Result<ExitCode> {
    let (peak, likely) = (profile.peak_bytes(), profile.likely_peak());
    if *likely.start() > budget {
        say(format_args!(
            "the peak of {} is over the budget of {} by {}",
            bytes(peak),
            bytes(budget),
            counted(peak - budget, "byte")
        ));
        return Ok(ExitCode::from(1));
    }
    ensure!(!profile.run.lacks_blocks(), "cannot judge the peak: the profile is incomplete");
    ensure!(
        *likely.end() <= budget,
        "cannot judge the peak: the samples put it between {} and {}; record with a smaller --sample, or none",
        bytes(*likely.start()),
        bytes(*likely.end())
    );
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path) -> Result<Profile> {
    let profile = if path.is_dir() {
        collect::snapshot(path)
    } else {
        File::open(path).map_err(Into::into).and_then(Profile::read)
    };
    let live = path.with_added_extension("live");
    if live.is_dir() {
        say(format_args!("{live:?} holds a newer run, which is still going on or was killed"));
    }
    profile.with_context(|| format!("cannot read {path:?}"))
}

fn summarise(report: &Report, arguments: &Arguments, suggests_page: bool) -> io::Result<()> {
    let columns =
        rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| usize::from(size.ws_col));
    let options = TextOptions {
        rows: arguments.top.into(),
        width: columns.filter(|&columns| columns > 0).unwrap_or(LOG_WIDTH),
    };
    let mut output = anstream::stdout().lock();
    render::text(report, &options, &mut output)?;
    if suggests_page {
        writeln!(
            output,
            "\nAdd --html FILE for the flame graph and every site, or --top N for longer tables."
        )?;
    }
    Ok(())
}
