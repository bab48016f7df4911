//! `kb evaluate`: how much of a long search's gain one compile gets on a nest that was left out
//! (Long and O'Boyle, section 5).

mod folds;
mod report;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nestwise_kb::{Origin, Store};
use nestwise_transforms::{Recipe, Screened};

use self::folds::{Advice, Method, Omitted};
use self::report::Score;
use super::campaign::{Campaign, Entrant, Limits};
use super::nests::{Rig, hot_nests};
use super::programs::Selection;
use super::progress::Progress;
use super::workshop::{Code, Workpiece, on_all_cores};

const EXAMPLES: &str = "\
Examples:
  nestwise kb evaluate                   the corpus, after searching up to 200 trials for each nest
  nestwise kb evaluate --trials 1        with the trials that `kb train` has stored";

/// How long one program may run.
const RUN_LIMIT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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
    rig: Rig,
    #[command(flatten)]
    selection: Selection,
}

/// One nest's choices, compiled.
#[derive(Default)]
struct Lineup {
    codes: Vec<Code>,
    /// The index of the code for a recipe, as asked or in its effective form. `None` if it is refused.
    known: HashMap<Recipe, Option<usize>>,
    /// Indices of codes; `None` is the original.
    search_best: Option<usize>,
    chosen: BTreeMap<(Omitted, Method), Vec<Option<usize>>>,
}

pub fn evaluate(args: EvaluateArgs) -> Result<ExitCode> {
    let limits = Limits { began: Instant::now(), budget: None, trials: Some(args.trials) };
    let (programs, _corpus) = args.selection.programs()?;
    let families: HashSet<&str> = programs.iter().map(|program| Omitted::Family.group(program)).collect();
    ensure!(families.len() > 1, "leaving a family out takes programs of at least two families");
    let mut campaign = Campaign::new(hot_nests(&programs, args.rig, RUN_LIMIT)?, Origin::Train, args.seed)?;
    campaign.search(limits)?;

    let entrants = &campaign.entrants;
    let seeds: Vec<u64> = (0..args.draws).map(|draw| args.seed.wrapping_add(draw)).collect();
    let advice = folds::advise(entrants, &Store::home()?.instances()?, &seeds);

    let progress = Progress::steps("compiling choices", entrants.len());
    let lineups = on_all_cores(entrants.iter().zip(advice).collect(), |(entrant, advice)| {
        progress.step(Lineup::new(entrant, advice))
    });
    drop(progress);
    let progress = Progress::steps("timing choices", entrants.len());
    let scores = entrants.iter().zip(lineups).map(|(entrant, lineup)| progress.step(lineup.time(entrant)));
    let scores: Vec<Score> = scores.collect::<Result<_>>()?;
    drop(progress);
    write!(io::stdout(), "{}", report::text(&scores))?;
    Ok(ExitCode::SUCCESS)
}

/// The first candidate that `run` and `cc` would accept, then those to fall back on.
fn without_misfires(piece: &Workpiece, candidates: Vec<Recipe>) -> Vec<Recipe> {
    let screened = piece.analyzed(|analysis| {
        let (mut simpler, mut rest) = (None, candidates.into_iter());
        let first = rest.find_map(|recipe| match analysis.screen(&recipe, true).ok()? {
            Screened::Fits(plan) => Some(plan.recipe().clone()),
            Screened::Futile(_) => None,
            Screened::Misfires(better) => {
                simpler = Some(better.clone());
                None
            }
        });
        Ok(first.into_iter().chain(rest).chain(simpler).collect())
    });
    screened.unwrap_or_default()
}

impl Lineup {
    fn new(entrant: &Entrant, advice: Advice) -> Lineup {
        let (mut lineup, piece) = (Lineup::default(), &entrant.nest.piece);
        let winners =
            entrant.explorer.ranking().into_iter().take_while(|trial| trial.1 < entrant.nest.original);
        lineup.search_best = lineup.first_legal(piece, winners.map(|(recipe, _)| recipe));
        for (key, draws) in advice {
            let choose = |candidates: Vec<Recipe>| match key.1 {
                Method::Learned => lineup.first_legal(piece, without_misfires(piece, candidates).iter()),
                _ => lineup.first_legal(piece, candidates.iter()),
            };
            let chosen = draws.into_iter().map(choose).collect();
            lineup.chosen.insert(key, chosen);
        }
        lineup
    }

    fn first_legal<'a>(
        &mut self,
        piece: &Workpiece,
        mut recipes: impl Iterator<Item = &'a Recipe>,
    ) -> Option<usize> {
        recipes.find_map(|recipe| {
            if let Some(&known) = self.known.get(recipe) {
                return known;
            }
            let index = match piece.compile(recipe, |effective| !self.known.contains_key(effective)) {
                Ok((effective, Some(code))) => {
                    self.known.insert(effective, Some(self.codes.len()));
                    self.codes.push(code);
                    Some(self.codes.len() - 1)
                }
                Ok((effective, None)) => self.known[&effective],
                Err(_) => None,
            };
            self.known.insert(recipe.clone(), index);
            index
        })
    }

    fn time(self, entrant: &Entrant) -> Result<Score> {
        let (nest, times) = (&entrant.nest, entrant.nest.time_evenly(&self.codes)?);
        let speed_up = |code: Option<usize>| code.map_or(1.0, |code| nest.original / times[code]);
        let speed_ups = |(key, codes): (_, Vec<_>)| (key, codes.into_iter().map(speed_up).collect());
        Ok(Score {
            nest: nest.to_string(),
            trials: entrant.explorer.trials(),
            search_best: speed_up(self.search_best),
            chosen: self.chosen.into_iter().map(speed_ups).collect(),
        })
    }
}
