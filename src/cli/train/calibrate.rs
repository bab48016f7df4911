//! `nestwise calibrate`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use nestwise_runtime::profile::Profile;
use nestwise_training::Program;
use nestwise_training::calibrate::{self, Goal, Options, Step};

use super::{SelectionArgs, plot, table};

const EXAMPLES: &str = "\
Examples:
  nestwise calibrate                                 on a sample of the corpus
  nestwise calibrate --goal start-up a.c b.c -lm     for the first runs of programs like these";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CalibrateArgs {
    /// How long to work, such as 90s or 1h
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    budget: Duration,
    /// What to make fast
    #[arg(long, value_enum, default_value_t = GoalArg::SteadyState)]
    goal: GoalArg,
    /// For the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum GoalArg {
    /// A program's first run, with its nests' compile time
    StartUp,
    /// Its later runs
    SteadyState,
}

pub fn calibrate(args: CalibrateArgs) -> Result<ExitCode> {
    let goal = Goal::ALL[args.goal as usize];
    let options = Options { budget: args.budget, goal, seed: args.seed };
    calibrate::calibrate(&args.selection.into(), options, |step| {
        writeln!(io::stdout(), "{}", text(step, goal))
    })?;
    Ok(ExitCode::SUCCESS)
}

fn text(step: Step, goal: Goal) -> String {
    match step {
        Step::Plans { survey, programs } => format!(
            "Step one: {} plans on {}; the search stopped because {}.\n\n{}\n",
            survey.measured.len(),
            names(programs),
            survey.stop,
            plot::frontier(&survey.measured, &survey.kept)
        ),
        Step::Levels { profile, tried, stop, programs } => format!(
            "Step two: {tried} profiles on {}; the search stopped because {stop}.\n\n{}\n",
            names(programs),
            describe(profile)
        ),
        Step::Check { verdicts, programs } => {
            let mut table = table::new(&["goal", ">time over the default's", ">95% interval"]);
            for (goal, verdict) in Goal::ALL.iter().zip(verdicts) {
                let interval = format!("{:.3} to {:.3}", verdict.low, verdict.high);
                table.add_row([goal.name().into(), format!("{:.3}", verdict.ratio), interval]);
            }
            format!("Check on {}:\n\n{}\n", names(programs), table.trim_fmt())
        }
        Step::Stored(path) => format!("Stored the profile in {}.", path.display()),
        Step::WorseThanTheDefault => {
            format!("Stored nothing: for {} the profile is worse than the default.", goal.name())
        }
    }
}

fn names(programs: &[Program]) -> String {
    programs.iter().map(|program| program.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn describe(profile: &Profile) -> String {
    let mut table = table::new(&["setting", "value"]);
    for (number, level) in profile.levels.iter().enumerate() {
        table.add_row([format!("level {}", number + 1), level.generator.to_string()]);
    }
    if let Ok(serde_json::Value::Object(settings)) = serde_json::to_value(profile.settings) {
        table.add_rows(settings.into_iter().map(|(name, value)| [name, value.to_string()]));
    }
    table.trim_fmt()
}
