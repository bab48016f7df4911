//! `nestwise calibrate`: fitting the levels of `run` and its controller to this machine, in the two
//! steps of Hoste, Georges and Eeckhout.

mod levels;
mod plans;
mod plot;
mod runs;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nestwise_runtime::profile::Profile;
use nestwise_search::Random;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use self::runs::{Goal, Runner};
use super::nests::{Rig, hot_nests};
use super::programs::{Program, Selection};
use super::{run_limit, table};

const EXAMPLES: &str = "\
Examples:
  nestwise calibrate                                 on a sample of the corpus
  nestwise calibrate --goal start-up a.c b.c -lm     for the first runs of programs like these";

/// How many corpus programs measure the plans, how many of those then tune the controller, and how many
/// others check the result.
const PLAN_PROGRAMS: usize = 10;
const CONTROLLER_PROGRAMS: usize = 3;
const HELD_OUT_PROGRAMS: usize = 4;
/// The shares of the budget by which step one and step two end.
const PLANS_END: f64 = 0.25;
const LEVELS_END: f64 = 0.65;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CalibrateArgs {
    /// How long to work, such as 90s or 1h
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    budget: Duration,
    /// What to make fast
    #[arg(long, value_enum, default_value_t = Goal::SteadyState)]
    goal: Goal,
    /// For the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    selection: Selection,
}

pub fn calibrate(args: CalibrateArgs) -> Result<ExitCode> {
    let began = Instant::now();
    let at = |share: f64| began + args.budget.mul_f64(share);
    let path = Profile::path().context("there is no folder for the profile: set NESTWISE_HOME")?;
    let (programs, _corpus) = args.selection.programs()?;
    ensure!(programs.len() > 1, "name at least two programs: some are kept back to check the result");
    let (tuning, held_out) = split(programs, args.seed);
    let mut out = io::stdout();

    let nests = hot_nests(&tuning, Rig { backend: None, threads: None }, run_limit(args.budget))?;
    let survey = plans::survey(nests, at(PLANS_END), args.seed)?;
    writeln!(
        out,
        "Step one: {} plans on {}; the search stopped because {}.\n",
        survey.measured.len(),
        names(&tuning),
        survey.stop
    )?;
    writeln!(out, "{}\n", plot::frontier(&survey.measured, &survey.kept))?;

    let tuning =
        if args.selection.is_corpus() { &tuning[..CONTROLLER_PROGRAMS.min(tuning.len())] } else { &tuning };
    let runner = Runner::new(&[tuning, &held_out].concat())?;
    let (profile, tried, stop) = levels::evolve(&survey, at(LEVELS_END), args.seed, |profile| {
        runner.cost(profile, tuning, args.goal)
    })?;
    writeln!(out, "Step two: {tried} profiles on {}; the search stopped because {stop}.\n", names(tuning))?;
    writeln!(out, "{}\n", describe(&profile))?;

    let verdicts = runner.compare(&profile, &Profile::default(), &held_out, at(1.0))?;
    let mut table = table::new(&["goal", ">time over the default's", ">95% interval"]);
    for (goal, verdict) in Goal::ALL.iter().zip(&verdicts) {
        table.add_row([
            goal.name().into(),
            format!("{:.3}", verdict.ratio),
            format!("{:.3} to {:.3}", verdict.low, verdict.high),
        ]);
    }
    writeln!(out, "Check on {}:\n\n{}\n", names(&held_out), table.trim_fmt())?;
    if verdicts[args.goal as usize].ratio <= 1.0 {
        profile.save(&path).with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(out, "Stored the profile in {}.", path.display())?;
    } else {
        writeln!(out, "Stored nothing: for {} the profile is worse than the default.", args.goal.name())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The programs to tune on, and a third to check on. The corpus is sampled.
fn split(mut programs: Vec<Program>, seed: u64) -> (Vec<Program>, Vec<Program>) {
    programs.shuffle(&mut Random::seed_from_u64(seed));
    let mut held_out = programs.split_off(programs.len() - programs.len().div_ceil(3));
    if programs.iter().all(|program| program.in_corpus) {
        programs.truncate(PLAN_PROGRAMS);
        held_out.truncate(HELD_OUT_PROGRAMS);
    }
    (programs, held_out)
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
