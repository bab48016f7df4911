//! `kb evaluate`: how much of a long search's gain one compile gets on a nest that was left out
//! (Long and O'Boyle, section 5).

mod folds;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nestwise_kb::{Origin, Store};
use nestwise_transforms::Recipe;

use self::folds::Advice;
pub use self::folds::{Method, Omitted};
use super::campaign::{Campaign, Limits, NestSearch};
use super::codegen::{Code, NestCompiler, on_all_cores};
use super::nests::{Rig, hot_nests};
use super::programs::Selection;
use super::progress::Progress;
use super::station::Caches;

/// How long one program may run.
const RUN_LIMIT: Duration = Duration::from_secs(120);

pub struct Options {
    /// Each nest is first searched until it has had this many recipes timed.
    pub trials: usize,
    /// How often the strategies that draw at random choose.
    pub draws: u64,
    pub seed: u64,
    pub rig: Rig,
}

/// One nest's speed-ups over its original, timed afresh.
pub struct Score {
    pub nest: String,
    pub trials: usize,
    pub search_best: f64,
    /// One for each draw.
    pub chosen: BTreeMap<(Omitted, Method), Vec<f64>>,
    /// Of the cost model without the nest's family, on the original and then on some trials: the logarithms of
    /// predicted over measured times.
    pub errors: Vec<f64>,
}

/// One nest's choices, compiled.
#[derive(Default)]
struct CompiledChoices {
    codes: Vec<Code>,
    /// The index of the code for a recipe, as asked or in its effective form. `None` if it is refused.
    known: HashMap<Recipe, Option<usize>>,
    /// Indices of codes; `None` is the original.
    search_best: Option<usize>,
    chosen: BTreeMap<(Omitted, Method), Vec<Option<usize>>>,
}

pub fn evaluate(selection: &Selection, options: Options) -> Result<Vec<Score>> {
    let limits = Limits { began: Instant::now(), budget: None, trials: Some(options.trials) };
    let (programs, _corpus) = selection.programs_in_all_settings()?;
    let families: HashSet<&str> = programs.iter().map(|program| Omitted::Family.group(program)).collect();
    ensure!(families.len() > 1, "leaving a family out takes programs of at least two families");
    let mut campaign =
        Campaign::new(hot_nests(&programs, options.rig, RUN_LIMIT)?, Origin::Train, options.seed)?;
    campaign.search(limits)?;

    let searches = &campaign.searches;
    let seeds: Vec<u64> = (0..options.draws).map(|draw| options.seed.wrapping_add(draw)).collect();
    let (advice, errors) = folds::advise(searches, &Store::home()?.instances()?, &seeds);

    let progress = Progress::steps("compiling choices", searches.len());
    let compiled = on_all_cores(searches.iter().zip(advice).collect(), |(search, advice)| {
        progress.step(CompiledChoices::new(search, advice))
    });
    drop(progress);
    let progress = Progress::steps("timing choices", searches.len());
    let timed = searches.iter().zip(compiled).zip(errors);
    let scores = timed.map(|((search, choices), errors)| progress.step(choices.time(search, errors)));
    scores.collect()
}

impl CompiledChoices {
    fn new(search: &NestSearch, advice: Advice) -> CompiledChoices {
        let (mut choices, compiler) = (CompiledChoices::default(), &search.nest.compiler);
        let winners =
            search.explorer.ranking().into_iter().take_while(|trial| trial.1 < search.nest.original);
        choices.search_best = choices.first_legal(compiler, winners.map(|(recipe, _)| recipe));
        for (key, draws) in advice {
            let choose = |candidates: Vec<Recipe>| choices.first_legal(compiler, candidates.iter());
            let chosen = draws.into_iter().map(choose).collect();
            choices.chosen.insert(key, chosen);
        }
        choices
    }

    fn first_legal<'a>(
        &mut self,
        compiler: &NestCompiler,
        mut recipes: impl Iterator<Item = &'a Recipe>,
    ) -> Option<usize> {
        recipes.find_map(|recipe| {
            if let Some(&known) = self.known.get(recipe) {
                return known;
            }
            let index = match compiler.compile(recipe, |effective| !self.known.contains_key(effective)) {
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

    fn time(self, search: &NestSearch, errors: Vec<f64>) -> Result<Score> {
        let (nest, times) = (&search.nest, search.nest.time_evenly(&self.codes, Caches::Warm)?);
        let speed_up = |code: Option<usize>| code.map_or(1.0, |code| nest.original / times[code]);
        let speed_ups = |(key, codes): (_, Vec<_>)| (key, codes.into_iter().map(speed_up).collect());
        Ok(Score {
            nest: nest.to_string(),
            trials: search.explorer.trials(),
            search_best: speed_up(self.search_best),
            chosen: self.chosen.into_iter().map(speed_ups).collect(),
            errors,
        })
    }
}
