//! `kb train`, `kb evaluate`, `tune` and `calibrate`.

mod calibrate;
mod plot;
mod scores;
pub(super) mod table;
mod tune;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use nestwise_compiler::Backend;
use nestwise_runtime::pool;
use nestwise_training::statistics::geometric_mean;
use nestwise_training::{self as training, Program, Rig, SearchOptions, Searched, Selection};
use nestwise_transforms::Recipe;

pub use self::calibrate::{CalibrateArgs, calibrate};
pub use self::tune::{TuneArgs, tune};

const TRAIN_EXAMPLES: &str = "\
Examples:
  nestwise kb train --budget 15m                  the built-in corpus; run it again to go on
  nestwise kb train a.c b.c -lm -- 500            your own programs, each with an argument
  nestwise kb train --budget 1h --shard 3/8       the third of eight parts, to export and import later";

const EVALUATE_EXAMPLES: &str = "\
Examples:
  nestwise kb evaluate                   the corpus, after searching up to 200 trials for each nest
  nestwise kb evaluate --trials 1        with the trials that `kb train` has stored";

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
    selection: SelectionArgs,
}

#[derive(clap::Args)]
#[command(after_help = EVALUATE_EXAMPLES)]
pub struct EvaluateArgs {
    /// First search until each nest has had this many recipes timed, stored trials included
    #[arg(long, value_name = "N", default_value_t = 200)]
    trials: usize,
    /// How often the strategies that draw at random choose
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=100))]
    draws: u64,
    /// For the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    rig: RigArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(clap::Args)]
struct SelectionArgs {
    /// Only the programs with these names or families, such as matmul,fir
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// Programs of one C file each [default: the corpus], then compiler flags
    #[arg(value_name = "FILE.c|FLAG", allow_hyphen_values = true)]
    words: Vec<OsString>,
    /// Arguments for every program
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

#[derive(clap::Args, Clone, Copy)]
struct RigArgs {
    /// Compile trials with cranelift, wide or c [default: wide where the processor has AVX2, else c]
    #[arg(long, value_name = "NAME")]
    backend: Option<Backend>,
    /// Threads for each trial [default: NESTWISE_THREADS, OMP_NUM_THREADS, else all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=pool::MOST_THREADS as i64))]
    threads: Option<u16>,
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
    rig: RigArgs,
}

#[derive(Clone, Copy)]
struct Shard {
    index: usize,
    count: usize,
}

pub fn train(args: TrainArgs) -> Result<ExitCode> {
    let (programs, _corpus) = Selection::from(args.selection).programs_in_all_settings()?;
    let programs: Vec<Program> =
        programs.into_iter().skip(args.shard.index - 1).step_by(args.shard.count).collect();
    if programs.is_empty() {
        writeln!(io::stdout(), "this shard has no program")?;
        return Ok(ExitCode::SUCCESS);
    }
    report(&training::train(&programs, args.search.within(args.budget))?, 1)
}

pub fn evaluate(EvaluateArgs { trials, draws, seed, rig, selection }: EvaluateArgs) -> Result<ExitCode> {
    let options = training::evaluate::Options { trials, draws, seed, rig: rig.into() };
    write!(io::stdout(), "{}", scores::text(&training::evaluate::evaluate(&selection.into(), options)?))?;
    Ok(ExitCode::SUCCESS)
}

/// Shows each nest's `best` fastest recipes, and those that were named for it.
fn report(Searched { campaign, stop, named, is_refitted, .. }: &Searched, best: usize) -> Result<ExitCode> {
    let mut table = table::new(&["nest", ">trials", ">original", ">time", ">speed-up", "recipe"]);
    for (at, search) in campaign.searches.iter().enumerate() {
        let original = search.nest.original;
        let mut ranking: Vec<_> =
            search.explorer.ranking().into_iter().map(|(recipe, time)| (Some(recipe), time)).collect();
        ranking.insert(ranking.partition_point(|variant| variant.1 < original), (None, original));
        let mut heading =
            [search.nest.to_string(), search.explorer.trials().to_string(), table::time(original)];
        for (rank, (recipe, seconds)) in ranking.into_iter().enumerate() {
            if rank < best || named.iter().any(|named| (named.0, Some(&named.1)) == (at, recipe)) {
                let recipe = recipe.map_or("the original".into(), Recipe::to_string);
                let variant = [table::time(seconds), format!("{:.2}", original / seconds), recipe];
                table.add_row(std::mem::take(&mut heading).into_iter().chain(variant));
            }
        }
    }
    let searches = || campaign.searches.iter();
    let speed_up = geometric_mean(searches().map(|search| search.nest.original / search.best()));
    let mut out = io::stdout().lock();
    writeln!(out, "{}\n", table.trim_fmt())?;
    writeln!(out, "Speed-up by geometric mean: {speed_up:.2}. New trials: {}.", campaign.timed)?;
    match searches().map(|search| search.faults).sum() {
        0 => {}
        faults => writeln!(out, "Discarded as faulty: {faults}. NESTWISE_LOG=info lists them.")?,
    }
    if *is_refitted {
        writeln!(out, "The cost model is fitted to these trials.")?;
    }
    writeln!(out, "The search stopped because {stop}.")?;
    Ok(ExitCode::SUCCESS)
}

/// clap leaves a `--` that follows a file among the compiler's words, with the program's arguments after it.
fn split_arguments(words: &[OsString], last: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let mut words = words.iter().cloned();
    let before = words.by_ref().take_while(|word| word != "--").collect();
    (before, words.chain(last.iter().cloned()).collect())
}

impl From<SelectionArgs> for Selection {
    fn from(args: SelectionArgs) -> Selection {
        let (words, arguments) = split_arguments(&args.words, &args.arguments);
        Selection { only: args.only, words, arguments }
    }
}

impl From<RigArgs> for Rig {
    fn from(args: RigArgs) -> Rig {
        Rig { backend: args.backend, threads: args.threads.map(usize::from) }
    }
}

impl SearchArgs {
    fn within(self, budget: Duration) -> SearchOptions {
        SearchOptions { budget, trials: self.trials, seed: self.seed, rig: self.rig.into() }
    }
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
