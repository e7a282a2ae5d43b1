//! `opnew run`: becomes the program, with `libopnew.so` preloaded.

use crate::launch::{Program, ProgramArguments};
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use opnew_options::{Declaration, Options, TABLE};
use std::process::ExitCode;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    variables: Variables,
    #[command(flatten)]
    program: ProgramArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let program = Program::find(&arguments.program.words)?;
    let mut command = match program.obstacle() {
        None => program.preloaded("libopnew.so")?,
        Some(obstacle) => {
            eprintln!("opnew: running {program} without opnew: {obstacle}");
            program.command()
        }
    };
    command.envs(arguments.variables.0);
    Err(program.replace_this_process(command).into())
}

/// The environment variables that the flags stand for.
struct Variables(Vec<(&'static str, String)>);

fn flag(option: &'static Declaration) -> Arg {
    let help = format!("{} [variable: {}]", option.help, option.variable);
    let flag = Arg::new(option.flag).long(option.flag).help(help).action(ArgAction::Set);
    let Some(value_name) = option.value_name else {
        return flag.num_args(0).default_missing_value("1");
    };
    flag.value_name(value_name).value_parser(|text: &str| {
        let mut scratch = Options::DEFAULT;
        (option.apply)(&mut scratch, text).map(|()| text.to_owned())
    })
}

impl Args for Variables {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(TABLE.iter().map(flag))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |option: &Declaration| {
            Some((option.variable, matches.get_one::<String>(option.flag)?.clone()))
        };
        Ok(Self(TABLE.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|variables| *self = variables)
    }
}
