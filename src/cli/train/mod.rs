//! `kb train`, `kb evaluate`, `tune` and `calibrate`.

mod calibrate;
mod campaign;
pub mod corpus;
mod evaluate;
mod explorer;
mod nests;
mod programs;
mod progress;
mod station;
mod statistics;
mod table;
mod workshop;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::Result;
use nestwise_kb::Origin;
use nestwise_search::Stop;
use nestwise_transforms::Recipe;

pub use self::calibrate::{CalibrateArgs, calibrate};
use self::campaign::{Campaign, Limits};
pub use self::evaluate::{EvaluateArgs, evaluate};
use self::nests::{Rig, hot_nests};
use self::programs::{Program, Selection};
pub use self::station::{HOST_COMMAND, host_main};
use self::statistics::geometric_mean;

const TRAIN_EXAMPLES: &str = "\
Examples:
  nestwise kb train --budget 15m                  the built-in corpus; run it again to go on
  nestwise kb train a.c b.c -lm -- 500            your own programs, each with an argument
  nestwise kb train --budget 1h --shard 3/8       the third of eight parts, to export and import later";

const TUNE_EXAMPLES: &str = "\
Examples:
  nestwise tune heat.c -lm -- 2000                     then `run` and `cc` use the best recipes
  nestwise tune --threads 1 -O2 solver.c grid.c        for a build without -fopenmp
  nestwise tune --trials 0 --recipe 'vectorize(lane, 4)' heat.c    time one recipe";

/// A program is stopped after this share of the budget, but not sooner than [`LEAST_RUN`].
const RUN_SHARE: f64 = 0.3;
const LEAST_RUN: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = TRAIN_EXAMPLES)]
pub struct TrainArgs {
    /// How long to work, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    budget: Duration,
    /// Take only the I-th of every N programs, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", hide_default_value = true)]
    shard: Shard,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
#[command(after_help = TUNE_EXAMPLES)]
pub struct TuneArgs {
    /// How long to work, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    budget: Duration,
    /// Time this recipe first, also if it was timed before; may be repeated
    #[arg(long, value_name = "TEXT")]
    recipe: Vec<Recipe>,
    #[command(flatten)]
    search: SearchArgs,
    /// The program's files and compiler flags
    #[arg(value_name = "FILE.c|FLAG", required = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

#[derive(clap::Args, Clone, Copy)]
struct SearchArgs {
    /// Stop once each nest has had this many recipes timed, earlier searches included
    #[arg(long, value_name = "N")]
    trials: Option<usize>,
    /// For the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    rig: Rig,
}

#[derive(Clone, Copy)]
struct Shard {
    index: usize,
    count: usize,
}

pub fn train(args: TrainArgs) -> Result<ExitCode> {
    let limits = Limits { began: Instant::now(), budget: Some(args.budget), trials: args.search.trials };
    let (programs, _corpus) = args.selection.programs()?;
    let programs: Vec<Program> =
        programs.into_iter().skip(args.shard.index - 1).step_by(args.shard.count).collect();
    if programs.is_empty() {
        writeln!(io::stdout(), "this shard has no program")?;
        return Ok(ExitCode::SUCCESS);
    }
    let nests = hot_nests(&programs, args.search.rig, run_limit(args.budget))?;
    let mut campaign = Campaign::new(nests, Origin::Train, args.search.seed)?;
    let stop = campaign.search(limits)?;
    report(&campaign, stop, 1, &[])
}

pub fn tune(args: TuneArgs) -> Result<ExitCode> {
    let limits = Limits { began: Instant::now(), budget: Some(args.budget), trials: args.search.trials };
    let (words, arguments) = programs::split_arguments(&args.words, &args.arguments);
    let program = Program { reads_input: true, ..Program::new(words, &arguments)? };
    let nests = hot_nests(&[program], args.search.rig, run_limit(args.budget))?;
    let mut campaign = Campaign::new(nests, Origin::Tune, args.search.seed)?;
    let named = campaign.try_recipes(&args.recipe)?;
    campaign.start_from_precedents()?;
    let stop = campaign.search(limits)?;
    report(&campaign, stop, 5, &named)
}

fn run_limit(budget: Duration) -> Duration {
    budget.mul_f64(RUN_SHARE).max(LEAST_RUN)
}

/// Shows each nest's `best` fastest recipes, and those that were `named` for it.
fn report(campaign: &Campaign, stop: Stop, best: usize, named: &[(usize, Recipe)]) -> Result<ExitCode> {
    let mut table = table::new(&["nest", ">trials", ">original", ">time", ">speed-up", "recipe"]);
    for (at, entrant) in campaign.entrants.iter().enumerate() {
        let original = entrant.nest.original;
        let mut ranking: Vec<_> =
            entrant.explorer.ranking().into_iter().map(|(recipe, time)| (Some(recipe), time)).collect();
        ranking.insert(ranking.partition_point(|variant| variant.1 < original), (None, original));
        let mut heading =
            [entrant.nest.to_string(), entrant.explorer.trials().to_string(), table::time(original)];
        for (rank, (recipe, seconds)) in ranking.into_iter().enumerate() {
            if rank < best || named.iter().any(|named| (named.0, Some(&named.1)) == (at, recipe)) {
                let recipe = recipe.map_or("the original".into(), Recipe::to_string);
                let variant = [table::time(seconds), format!("{:.2}", original / seconds), recipe];
                table.add_row(std::mem::take(&mut heading).into_iter().chain(variant));
            }
        }
    }
    let entrants = || campaign.entrants.iter();
    let speed_up = geometric_mean(entrants().map(|entrant| entrant.nest.original / entrant.best()));
    let mut out = io::stdout().lock();
    writeln!(out, "{}\n", table.trim_fmt())?;
    writeln!(out, "Speed-up by geometric mean: {speed_up:.2}. New trials: {}.", campaign.timed)?;
    match entrants().map(|entrant| entrant.faults).sum() {
        0 => {}
        faults => writeln!(out, "Discarded as faulty: {faults}. NESTWISE_LOG=info lists them.")?,
    }
    writeln!(out, "The search stopped because {stop}.")?;
    Ok(ExitCode::SUCCESS)
}

impl FromStr for Shard {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.filter(|&(index, count)| (1..=count).contains(&index));
        shard.map(|(index, count)| Shard { index, count }).ok_or("write I/N with I from 1 to N, such as 3/8")
    }
}
