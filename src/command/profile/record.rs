//! `opnew profile`: runs a program under the profiler and stores one profile for its process tree.

use super::live_link::LiveLink;
use super::progress::with_progress;
use super::{nothing_recorded, recorded, say};
use crate::destination::{Destination, cannot_write};
use crate::files::quoted;
use crate::launch::{NO_RECORD_FOLDER, Program, ProgramArguments, Supervision, exit_like};
use anyhow::{Context, Result, bail};
use opnew_format::profile::{CLOCK_VARIABLE, DEPTH_VARIABLE, SAMPLE_VARIABLE};
use opnew_report::collect::Collector;
use opnew_report::render::headline;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to store the profile [default: PROGRAM.opnew]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Estimate from one allocation in about SIZE bytes; 512K suits production
    #[arg(long, value_name = "SIZE", value_parser = sample_interval)]
    sample: Option<u64>,
    /// How many of the innermost calls to keep of each stack
    #[arg(long, value_name = "CALLS", default_value_t = 64, value_parser = clap::value_parser!(u8).range(1..=250))]
    depth: u8,
    /// Also wait for the processes that outlive the program
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    program: ProgramArguments,
}

fn sample_interval(text: &str) -> Result<u64, &'static str> {
    match opnew_options::parse_size(text)? {
        0 => Err("it must be above 0; leave the option out to count every allocation"),
        bytes if bytes > 1 << 30 => Err("it must be at most 1G"),
        bytes => Ok(bytes),
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let program = Program::find(&arguments.program.words)?;
    let default_name =
        || Path::new(program.path.file_name().unwrap_or_default()).with_added_extension("opnew");
    let destination =
        Destination::prepare(&arguments.output.unwrap_or_else(default_name), [&program.path])?;
    let words = program.words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let sample_interval = arguments.sample.unwrap_or(0);
    let mut collector = Collector::start(words, sample_interval).context(NO_RECORD_FOLDER)?;
    let mut command = recorded(&program, collector.directory())?;
    let settings = [
        (SAMPLE_VARIABLE, sample_interval),
        (DEPTH_VARIABLE, arguments.depth.into()),
        (CLOCK_VARIABLE, clock_rate()),
    ];
    command.envs(settings.map(|(name, value)| (name, value.to_string())));
    let earlier = destination.file().filter(|file| file.exists());
    let link =
        destination.file().and_then(|file| LiveLink::create(file, collector.directory().path()));

    let supervision = Supervision::waiting(arguments.wait);
    // What cannot be folded now stays in its records, or in the collector.
    let status =
        program.supervise_while(command, supervision, LOOK_EVERY, || drop(collector.look_in()))?;

    let (profile, records) = with_progress("naming the stacks", || collector.finish())
        .context("cannot read the records")?;
    drop(link);
    if profile.run.process_count == 0 {
        drop(records);
        return Ok(nothing_recorded(&program, status));
    }
    let stored = earlier
        .filter(|file| !status.success() && file.exists())
        .map_or(Ok(()), keep_earlier)
        .and_then(|()| destination.write(|output| profile.write(output)));
    if let Err(cause) = stored {
        bail!(
            "{cause:#}\nthe records are kept; store them with: opnew report {} -o FILE",
            quoted(&records.keep())
        );
    }
    // Dying by the program's signal runs no destructor.
    drop(records);
    program.obstacle().inspect(|obstacle| {
        say(format_args!("only the children of {program} were recorded: {obstacle}"))
    });
    profile
        .run
        .notes
        .iter()
        .for_each(|note| say(format_args!("{}", opnew_report::units::printable(note))));
    say(format_args!("{}", headline(&profile)));
    if destination.file().is_some() {
        say(format_args!("see more with: opnew report {}", quoted(&destination.name)));
    }
    Ok(exit_like(status))
}

/// The profile of a run that failed is worth having, but not at the price of a good one.
fn keep_earlier(file: &Path) -> Result<()> {
    let names = (1..).map(|number| {
        file.with_added_extension(if number == 1 {
            "old".to_owned()
        } else {
            format!("old{number}")
        })
    });
    let mut free = names.filter(|name| fs::symlink_metadata(name).is_err());
    let (Some(name), true) = (free.next(), fs::metadata(file)?.len() > 0) else { return Ok(()) };
    fs::rename(file, &name).with_context(|| cannot_write(&name))?;
    say(format_args!("the program failed, so the earlier profile is kept as {name:?}"));
    Ok(())
}

/// Nanoseconds in 2^32 ticks of the time-stamp counter. The median outvotes an interruption.
fn clock_rate() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    let ticks = || unsafe { std::arch::x86_64::_rdtsc() };
    let mut rates = [(); 3].map(|()| {
        let (started, first) = (Instant::now(), ticks());
        while started.elapsed() < Duration::from_micros(30) {}
        ((started.elapsed().as_nanos() << 32) / u128::from(ticks().wrapping_sub(first).max(1)))
            as u64
    });
    rates.sort_unstable();
    rates[1]
}
