//! Timing candidates on programs' own data: `bench`, `profile`, `tune`, `kb train`, `kb evaluate` and `calibrate`.
//!
//! Internal to nestwise: this API changes between releases.

pub mod calibrate;
mod campaign;
mod codegen;
pub mod corpus;
mod costs;
pub mod evaluate;
mod explorer;
mod nests;
pub mod observe;
mod programs;
mod progress;
pub mod race;
mod station;
pub mod statistics;
mod verdict;

use std::time::{Duration, Instant};

use anyhow::Result;
use nestwise_compiler::Backend;
use nestwise_kb::{Origin, Store, Tuning};
use nestwise_optimizer::cost::CostModel;
use nestwise_search::Stop;
use nestwise_transforms::Recipe;

pub use self::campaign::Campaign;
use self::campaign::Limits;
pub use self::nests::Rig;
use self::nests::hot_nests;
pub use self::programs::{Program, Selection};
pub use self::station::{HOST_COMMAND, MIRROR_COMMAND, host_main, mirror_main};

/// A program is stopped after this share of the budget, but not sooner than [`LEAST_RUN`].
const RUN_SHARE: f64 = 0.3;
const LEAST_RUN: Duration = Duration::from_secs(10);
/// Fewer nests would pull the cost model away from all that they are not like.
const LEAST_NESTS_TO_FIT: usize = 30;

#[derive(Clone, Copy)]
pub struct SearchOptions {
    pub budget: Duration,
    /// For each nest, earlier searches included.
    pub trials: Option<usize>,
    pub seed: u64,
    pub rig: Rig,
}

/// A search that has ended. Its outcomes are stored.
pub struct Searched {
    pub campaign: Campaign,
    pub stop: Stop,
    /// The recipes that were asked for by name, in their effective form, each with its nest's index.
    pub named: Vec<(usize, Recipe)>,
    /// What an object is to run for each nest that was timed, if that was asked for.
    pub timed: Tuning,
    /// The cost model was fitted anew.
    pub is_refitted: bool,
}

pub fn train(programs: &[Program], options: SearchOptions) -> Result<Searched> {
    let (mut campaign, limits) = begin(programs, Origin::Train, options)?;
    let stop = campaign.search(limits)?;
    // Cranelift's times say nothing of the code that the other back ends make.
    let is_refitted = options.rig.backend != Some(Backend::Cranelift) && refit(&campaign)?;
    Ok(Searched { stop, campaign, named: Vec::new(), timed: Tuning::default(), is_refitted })
}

fn refit(campaign: &Campaign) -> Result<bool> {
    if campaign.searches.iter().filter(|search| search.explorer.trials() > 0).count() < LEAST_NESTS_TO_FIT {
        return Ok(false);
    }
    let observations = costs::observations(&campaign.searches);
    let nests: Vec<&[_]> = observations.iter().map(Vec::as_slice).collect();
    Store::home()?.set_coefficients(&CostModel::built_in().fitted(&nests).coefficients())?;
    Ok(true)
}

/// Times the `named` recipes first, and then those of the precedents.
pub fn tune(
    program: Program,
    named: &[Recipe],
    options: SearchOptions,
    is_for_a_build: bool,
) -> Result<Searched> {
    let (mut campaign, limits) = begin(&[Program { reads_input: true, ..program }], Origin::Tune, options)?;
    let named = campaign.try_recipes(named)?;
    campaign.start_from_precedents()?;
    let stop = campaign.search(if is_for_a_build { verdict::leaving_time(limits) } else { limits })?;
    let timed = if is_for_a_build { verdict::of(&campaign, &[]) } else { Tuning::default() };
    Ok(Searched { stop, campaign, named, timed, is_refitted: false })
}

fn begin(programs: &[Program], origin: Origin, options: SearchOptions) -> Result<(Campaign, Limits)> {
    let limits = Limits { began: Instant::now(), budget: Some(options.budget), trials: options.trials };
    let nests = hot_nests(programs, options.rig, run_limit(options.budget))?;
    Ok((Campaign::new(nests, origin, options.seed)?, limits))
}

fn run_limit(budget: Duration) -> Duration {
    budget.mul_f64(RUN_SHARE).max(LEAST_RUN)
}
