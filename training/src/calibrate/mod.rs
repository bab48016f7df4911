//! `nestwise calibrate`: fitting the levels of `run` and its controller to this machine, in the two
//! steps of Hoste, Georges and Eeckhout.

mod levels;
mod plans;
mod runs;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nestwise_runtime::profile::Profile;
use nestwise_search::{Random, Stop};
use rand::SeedableRng;
use rand::seq::SliceRandom;

pub use self::plans::Survey;
use self::runs::Runner;
pub use self::runs::{Goal, Verdict};
use super::nests::{Rig, hot_nests};
use super::programs::{Program, Selection};
use super::run_limit;

/// How many corpus programs measure the plans, how many of those then tune the controller, and how many
/// others check the result.
const PLAN_PROGRAMS: usize = 10;
const CONTROLLER_PROGRAMS: usize = 3;
const HELD_OUT_PROGRAMS: usize = 4;
/// The shares of the budget by which step one and step two end.
const PLANS_END: f64 = 0.25;
const LEVELS_END: f64 = 0.65;

pub struct Options {
    pub budget: Duration,
    pub goal: Goal,
    pub seed: u64,
}

/// The results, in the order in which they come.
pub enum Step<'a> {
    Plans {
        survey: &'a Survey,
        programs: &'a [Program],
    },
    Levels {
        profile: &'a Profile,
        tried: usize,
        stop: Stop,
        programs: &'a [Program],
    },
    /// One verdict for each of [`Goal::ALL`].
    Check {
        verdicts: &'a [Verdict],
        programs: &'a [Program],
    },
    Stored(&'a Path),
    WorseThanTheDefault,
}

pub fn calibrate(
    selection: &Selection,
    options: Options,
    mut report: impl FnMut(Step) -> io::Result<()>,
) -> Result<()> {
    let (began, Options { budget, goal, seed }) = (Instant::now(), options);
    let at = |share: f64| began + budget.mul_f64(share);
    let path = Profile::path().context("there is no folder for the profile: set NESTWISE_HOME")?;
    let (programs, _corpus) = selection.programs()?;
    ensure!(programs.len() > 1, "name at least two programs: some are kept back to check the result");
    let (tuning, held_out) = split(programs, seed);

    let nests = hot_nests(&tuning, Rig::default(), run_limit(budget))?;
    let survey = plans::survey(nests, at(PLANS_END), seed)?;
    report(Step::Plans { survey: &survey, programs: &tuning })?;

    let tuning =
        if selection.is_corpus() { &tuning[..CONTROLLER_PROGRAMS.min(tuning.len())] } else { &tuning };
    let runner = Runner::new(&[tuning, &held_out].concat())?;
    let (profile, tried, stop) =
        levels::evolve(&survey, at(LEVELS_END), seed, |profile| runner.cost(profile, tuning, goal))?;
    report(Step::Levels { profile: &profile, tried, stop, programs: tuning })?;

    let verdicts = runner.compare(&profile, &Profile::default(), &held_out, at(1.0))?;
    report(Step::Check { verdicts: &verdicts, programs: &held_out })?;
    if verdicts[goal as usize].ratio > 1.0 {
        return Ok(report(Step::WorseThanTheDefault)?);
    }
    profile.save(&path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(report(Step::Stored(&path))?)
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
