//! The search over many nests: rounds that compile a batch on all cores, and then time it alone.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nestwise_kb::{Instance, Knowledge, Origin, Scope, Store, Strategy, Weights};
use nestwise_search::Stop;
use nestwise_toolchain::{signals, switched_on};
use nestwise_transforms::{Recipe, Refusal};

use super::codegen::{Code, on_all_cores};
use super::explorer::Explorer;
use super::nests::HotNest;
use super::progress::Progress;
use super::station::{Caches, Outcome, Pace};
use super::statistics::geometric_mean;

/// A round gives this many recipes to each of its nests, and has about this many nests for each core.
const BATCH: usize = 8;
const NESTS_PER_CORE: usize = 2;
/// Nests take turns by their trials and by the time spent on them. This much time counts as one trial.
const SECONDS_PER_TRIAL: f64 = 0.2;
/// How many of the most similar nests lend their recipes, and how many each.
const LENDERS: usize = 12;
const LOANS: usize = 3;
/// The best few are timed twice more at the end, since the least of many noisy times flatters its recipe.
const FINALISTS: usize = 4;
/// The part of the budget that is kept for that.
const FINAL_SHARE: f64 = 0.04;
/// How many faults of one nest get a warning.
const WARNINGS: usize = 2;

pub struct Campaign {
    pub searches: Vec<NestSearch>,
    store: Store,
    origin: Origin,
    /// How many variants were timed by this process.
    pub timed: usize,
}

pub struct NestSearch {
    pub nest: HotNest,
    pub explorer: Explorer,
    /// Candidates that crashed, gave another result, or hit an internal error.
    pub faults: usize,
    /// The effective recipes that were compiled, or timed in an earlier search.
    claimed: Mutex<HashSet<Recipe>>,
    finalists: HashMap<Recipe, Code>,
    similar: Vec<usize>,
    seconds: f64,
    has_news: bool,
    /// Its station is gone.
    lost: bool,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub began: Instant,
    pub budget: Option<Duration>,
    /// For each nest, earlier searches' included.
    pub trials: Option<usize>,
}

impl Campaign {
    /// Takes up what the store holds of these nests under the same conditions.
    pub fn new(nests: Vec<HotNest>, origin: Origin, seed: u64) -> Result<Campaign> {
        let store = Store::home()?;
        let (stored, weights) = (store.instances()?, Weights::default());
        let similar: Vec<Vec<usize>> =
            (0..nests.len()).map(|at| most_similar(&nests, at, &weights)).collect();
        let search = |(nest, similar): (HotNest, _)| {
            let earlier = stored.iter().filter(|instance| nest.is_measured_by(instance));
            let earlier: Vec<(Recipe, f64)> = earlier
                .filter_map(|instance| {
                    Some((instance.recipe.clone()?, instance.seconds * nest.work / instance.work))
                })
                .collect();
            NestSearch {
                claimed: Mutex::new(earlier.iter().map(|(recipe, _)| recipe.clone()).collect()),
                explorer: Explorer::new(earlier, seed ^ nest.compiler.hash as u64),
                nest,
                faults: 0,
                finalists: HashMap::new(),
                similar,
                seconds: 0.0,
                has_news: false,
                lost: false,
            }
        };
        Ok(Campaign {
            searches: nests.into_iter().zip(similar).map(search).collect(),
            store,
            origin,
            timed: 0,
        })
    }

    /// Times these recipes on every nest, also if they were timed before, and says why one is refused.
    /// Gives their effective forms, each with its nest's index.
    pub fn try_recipes(&mut self, recipes: &[Recipe]) -> Result<Vec<(usize, Recipe)>> {
        let jobs =
            (0..self.searches.len()).flat_map(|at| recipes.iter().map(move |recipe| (at, recipe.clone())));
        self.round(jobs.collect(), true, &Progress::shares("trying"))
    }

    /// Has each nest try the knowledge base's choices first, so that a short search is no worse than none.
    pub fn start_from_precedents(&mut self) -> Result<()> {
        let knowledge = Knowledge::open(Scope::Everything)?;
        for NestSearch { nest, explorer, .. } in &mut self.searches {
            let choices = knowledge.candidates(&nest.query(), Strategy::Learned, 0);
            explorer.try_first(choices.into_iter().filter_map(|choice| choice.recipe).take(BATCH).collect());
        }
        Ok(())
    }

    /// Every round's outcomes are stored at once, so an interrupt loses one round at most.
    pub fn search(&mut self, limits: Limits) -> Result<Stop> {
        let progress = Progress::shares("searching");
        let stop = loop {
            let spent = limits.budget.map_or(0.0, |budget| limits.began.elapsed().div_duration_f64(budget));
            let trials = || self.searches.iter().map(|search| search.explorer.trials());
            let least = trials().min().unwrap_or(0);
            let done = limits.trials.map_or(0.0, |most| {
                trials().map(|trials| trials.min(most)).sum::<usize>() as f64 / (most * trials().len()) as f64
            });
            let speed_up =
                geometric_mean(self.searches.iter().map(|search| search.nest.original / search.best()));
            progress
                .show(spent.max(done), format!("{} trials, speed-up {speed_up:.2}", trials().sum::<usize>()));
            if limits.trials.is_some_and(|most| least >= most) {
                break Stop::Trials;
            } else if spent >= 1.0 - FINAL_SHARE {
                break Stop::Time;
            } else if signals::is_interrupted() {
                break Stop::Interrupted;
            }
            match self.proposals(limits) {
                jobs if jobs.is_empty() => break Stop::Exhausted,
                jobs => drop(self.round(jobs, false, &progress)?),
            }
        };
        self.confirm(&progress)?;
        self.store.maintain().unwrap_or_else(|error| progress.warn(error.to_string()));
        Ok(stop)
    }

    fn proposals(&mut self, limits: Limits) -> Vec<(usize, Recipe)> {
        let room = |search: &NestSearch| {
            limits.trials.unwrap_or(usize::MAX).saturating_sub(search.explorer.trials())
        };
        let is_open =
            |search: &NestSearch| room(search) > 0 && !search.lost && !search.explorer.is_exhausted();
        let mut turns: Vec<usize> =
            (0..self.searches.len()).filter(|&at| is_open(&self.searches[at])).collect();
        let had = |&at: &usize| {
            self.searches[at].explorer.trials() as f64 + self.searches[at].seconds / SECONDS_PER_TRIAL
        };
        turns.sort_by(|a, b| had(a).total_cmp(&had(b)));

        let (mut jobs, cores) = (Vec::new(), rayon::current_num_threads());
        for &at in &turns {
            if jobs.len() >= BATCH * NESTS_PER_CORE * cores {
                break;
            }
            let borrowed = self.loans(at);
            let search = &mut self.searches[at];
            let mut batch = BATCH.max(2 * cores / turns.len()).min(room(search));
            if let Some(budget) = limits.budget {
                // Long trials must not carry a round far past the budget.
                let left = budget.saturating_sub(limits.began.elapsed()).as_secs_f64();
                batch = batch.min(1 + (left / (4.0 * search.best() * turns.len() as f64)) as usize);
            }
            jobs.extend(
                (0..batch).map_while(|_| search.explorer.propose(&borrowed)).map(|recipe| (at, recipe)),
            );
        }
        jobs
    }

    /// The best recipes of the most similar nests: a near nest's second best ranks with a far one's best.
    fn loans(&self, at: usize) -> Vec<Recipe> {
        let mut loans = Vec::new();
        for (nearness, &lender) in self.searches[at].similar.iter().enumerate() {
            let leaders = self.searches[lender].explorer.leaders(LOANS).into_iter().enumerate();
            loans.extend(leaders.map(|(rank, recipe)| (nearness + rank * LENDERS / 2, recipe)));
        }
        loans.sort();
        loans.into_iter().map(|(_, recipe)| recipe).collect()
    }

    /// `jobs` are grouped by nest. If they are `named` by the user, none is skipped in silence.
    /// Gives the effective recipes that were compiled.
    fn round(
        &mut self,
        jobs: Vec<(usize, Recipe)>,
        named: bool,
        progress: &Progress,
    ) -> Result<Vec<(usize, Recipe)>> {
        let searches = &self.searches;
        let compiled = on_all_cores(jobs, |(at, asked)| {
            let (search, began) = (&searches[at], Instant::now());
            let claim = |recipe: &Recipe| {
                search.claimed.lock().is_ok_and(|mut claimed| claimed.insert(recipe.clone()))
            };
            let code = search.nest.compiler.compile(&asked, |effective| claim(effective) || named);
            (at, asked, code, began.elapsed().as_secs_f64() / rayon::current_num_threads() as f64)
        });
        let mut batches: Vec<(usize, Vec<(Recipe, Code)>)> = Vec::new();
        for (at, asked, code, seconds) in compiled {
            let search = &mut self.searches[at];
            search.seconds += seconds;
            match code {
                Ok((effective, Some(code))) => {
                    if effective != asked {
                        search.explorer.superseded(&asked);
                    }
                    match batches.last_mut().filter(|batch| batch.0 == at) {
                        Some(batch) => batch.1.push((effective, code)),
                        None => batches.push((at, vec![(effective, code)])),
                    }
                    continue;
                }
                Ok((_, None)) => {}
                Err(bug @ Refusal::Internal(_)) => search.fault(&asked, &bug.to_string(), progress)?,
                Err(refusal) if named => {
                    progress.warn(format!("{}: `{asked}` is refused: {refusal}", search.nest))
                }
                Err(refusal) => tracing::debug!("{}: `{asked}` is refused: {refusal}", search.nest),
            }
            search.explorer.barren(&asked);
        }
        let (mut instances, mut recipes) = (Vec::new(), Vec::new());
        for (at, batch) in batches {
            recipes.extend(batch.iter().map(|(recipe, _)| (at, recipe.clone())));
            instances.extend(self.searches[at].time(batch, self.origin, progress)?);
        }
        self.timed += recipes.len();
        self.record(&instances).map(|()| recipes)
    }

    fn confirm(&mut self, progress: &Progress) -> Result<()> {
        let mut instances = Vec::new();
        for _ in 0..2 {
            for search in self.searches.iter_mut().filter(|search| search.has_news && !search.lost) {
                // Where one run takes seconds, noise is small and repeats are dear.
                let finalists =
                    search.finalists.clone().into_iter().filter(|_| search.best() < 0.5).collect();
                instances.extend(search.time(finalists, self.origin, progress)?);
            }
        }
        self.record(&instances)
    }

    fn record(&self, instances: &[Instance]) -> Result<()> {
        if instances.is_empty() {
            Ok(())
        } else {
            self.store.append(instances).context("cannot store the outcomes")
        }
    }
}

impl NestSearch {
    /// The least time known, the original's included.
    pub fn best(&self) -> f64 {
        self.explorer.ranking().first().map_or(self.nest.original, |best| best.1.min(self.nest.original))
    }

    fn time(
        &mut self,
        batch: Vec<(Recipe, Code)>,
        origin: Origin,
        progress: &Progress,
    ) -> Result<Vec<Instance>> {
        let (began, (recipes, codes)): (_, (Vec<Recipe>, Vec<Code>)) =
            (Instant::now(), batch.into_iter().unzip());
        let pace = Pace { original: self.nest.original, best: Some(self.best()), caches: Caches::Warm };
        let outcomes = self.nest.station.time(&codes, pace).unwrap_or_else(|why| {
            progress.warn(format!("{} is left: {why:#}", self.nest));
            self.lost = true;
            Vec::new()
        });
        let mut instances = Vec::new();
        if !std::mem::replace(&mut self.has_news, true) {
            instances.push(self.nest.instance(origin, None, self.nest.original));
        }
        for ((recipe, code), outcome) in recipes.into_iter().zip(codes).zip(outcomes) {
            tracing::info!("{}: {recipe}: {outcome:?}", self.nest);
            let seconds = match outcome {
                Outcome::Seconds(seconds) => seconds,
                // A bound on the time is recorded only where it proves a slow-down.
                Outcome::Stopped(limit) if limit > self.nest.original => limit,
                unmeasured => {
                    if let Outcome::Faulty(what) = unmeasured {
                        self.fault(&recipe, &what, progress)?;
                    }
                    self.explorer.barren(&recipe);
                    continue;
                }
            };
            self.explorer.timed(&recipe, seconds);
            instances.push(self.nest.instance(origin, Some(recipe.clone()), seconds));
            self.finalists.insert(recipe, code);
        }
        let ranking = self.explorer.ranking();
        self.finalists.retain(|recipe, _| ranking.iter().take(FINALISTS).any(|best| best.0 == recipe));
        self.seconds += began.elapsed().as_secs_f64();
        Ok(instances)
    }

    fn fault(&mut self, recipe: &Recipe, what: &str, progress: &Progress) -> Result<()> {
        let message = format!("{}: `{recipe}` is discarded: {what}", self.nest);
        ensure!(!switched_on("NESTWISE_STRICT"), message);
        self.faults += 1;
        if self.faults <= WARNINGS {
            progress.warn(message);
        } else {
            tracing::info!("{message}");
        }
        Ok(())
    }
}

fn most_similar(nests: &[HotNest], to: usize, weights: &Weights) -> Vec<usize> {
    let similarity =
        |&at: &usize| weights.similarity(&nests[to].subject.features, &nests[at].subject.features);
    let mut others: Vec<usize> = (0..nests.len()).filter(|&at| at != to).collect();
    others.sort_by(|a, b| similarity(b).total_cmp(&similarity(a)));
    others.truncate(LENDERS);
    others
}
