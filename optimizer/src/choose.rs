//! From proposals to versions: precedents propose, and the cost model ranks.

use std::ops::RangeInclusive;
use std::rc::Rc;

use nestwise_compiler::lir::Kernel;
use nestwise_compiler::lower::lower;
use nestwise_features::demand::Sketch;
use nestwise_kb::{Basis, Choice, Strategy};
use nestwise_transforms::{Plan, Recipe, Refusal, StepKind};

use crate::forecast::Forecast;
use crate::variations::{self, completed};
use crate::{Advice, Kept, Recipes};

/// So many of the precedents' plans are ranked, beside the plain ones, within about so many statements planned.
const RANKED_PROPOSALS: RangeInclusive<usize> = 2..=10;
const PLANNED_STATEMENTS: usize = 150;
/// What it usually takes to plan a statement, and to have isl schedule a nest.
const PLANNING_SECONDS: f64 = 0.5e-3;
const SCHEDULING_SECONDS: f64 = 40e-3;
const PLAIN_RECIPES: [&str; 3] =
    ["vectorize(lane, 2)", "jam(middle, 4)", "jam(middle, 8); vectorize(lane, 2)"];
/// What a proposal's loss on its precedents counts beside its predicted time. They know what the model cannot see.
const PRECEDENT_WEIGHT: f64 = 2.5;
/// In the mean logarithm of the speed-up: what a variation must add, and what a version must add for its compile time
/// and size where nothing shows that its nest ever runs.
const LEAST_IMPROVEMENT: f64 = 0.1;
const WORTH_OF_A_VERSION: f64 = 0.2;
/// The precedents are mostly large, so they cannot rule a recipe out at other sizes.
const LEAST_CREDIT: f64 = 0.5;
const MOST_VERSIONS: usize = 2;

pub struct Candidate {
    pub choice: Choice,
    pub plan: Rc<Plan>,
    pub sketch: Sketch,
    /// At each of the forecast's samples.
    gains: Vec<f64>,
}

pub struct Chosen {
    pub candidate: Candidate,
    /// For the widest target.
    pub kernel: Kernel,
}

/// The best first.
pub fn choose(forecast: &Forecast) -> Result<Vec<Chosen>, Kept> {
    let (nest, situation) = (forecast.nest, forecast.situation);
    let advice = match situation.recipes {
        Recipes::Given(recipe) => {
            let plan = nest.analysis()?.plan(recipe)?;
            if (situation.is_tried)(plan.recipe()) {
                return Err(Kept::Tried(plan.recipe().clone()));
            }
            let given = Candidate::new(forecast, Choice::guess(Some(recipe.clone())), plan.into());
            return Ok(vec![given.lowered(forecast)?]);
        }
        Recipes::Advised(advice) => advice,
    };

    let proposals = proposals(forecast, advice)?;
    let is_trusted =
        |choice: &&Choice| advice.strategy != Strategy::Learned || choice.basis == Basis::Measured;
    for choice in proposals.iter().take_while(is_trusted) {
        let Some(recipe) = &choice.recipe else {
            return Err(if choice.basis == Basis::Measured {
                Kept::SlowerWhenTimed
            } else {
                Kept::NoCandidate
            });
        };
        let Some(candidate) = Candidate::of(forecast, choice, recipe)? else { continue };
        if let Some(chosen) = unless_refused(candidate.lowered(forecast))? {
            return Ok(vec![chosen]);
        }
    }
    best_versions(forecast, ranked(forecast, &proposals)?)
}

fn proposals(forecast: &Forecast, advice: Advice) -> Result<Vec<Choice>, Refusal> {
    let query = forecast.situation.query(forecast.nest, forecast.known_sizes())?;
    let mut proposals = advice.knowledge.candidates(&query, advice.strategy, advice.seed);
    if advice.eager && advice.strategy != Strategy::Original {
        proposals.retain(|choice| choice.recipe.is_some());
        proposals.push(Choice::guess(Some(Recipe::default())));
    }
    Ok(proposals)
}

/// The first proposals that are legal, and the best of them varied; the best last.
fn ranked(forecast: &Forecast, proposals: &[Choice]) -> Result<Vec<Candidate>, Refusal> {
    let has_threads = forecast.situation.threads() > 1;
    let at_stake = forecast.seconds_at_stake();
    let statements = PLANNED_STATEMENTS.min((at_stake / PLANNING_SECONDS) as usize);
    let affordable = statements / forecast.nest.statement_count().max(1);
    let wanted = affordable.clamp(*RANKED_PROPOSALS.start(), *RANKED_PROPOSALS.end());
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut consider = |choice: &Choice| -> Result<usize, Refusal> {
        let is_affordable =
            |recipe: &&Recipe| at_stake > SCHEDULING_SECONDS || !recipe.has(StepKind::Schedule);
        for recipe in
            choice.recipe.iter().filter(is_affordable).flat_map(|recipe| completed(recipe, has_threads))
        {
            let Some(new) = Candidate::of(forecast, choice, &recipe)? else { continue };
            if candidates.iter().all(|known| known.plan.recipe() != new.plan.recipe()) {
                candidates.push(new);
            }
            break;
        }
        Ok(candidates.len())
    };
    for choice in proposals {
        if consider(choice)? >= wanted {
            break;
        }
    }
    for plain in PLAIN_RECIPES.iter().filter_map(|text| text.parse().ok()) {
        let is_same = |choice: &&Choice| {
            choice.recipe.as_ref().is_some_and(|it| it.without(StepKind::Parallelize) == plain)
        };
        proposals.iter().find(is_same).map(&mut consider).transpose()?;
    }
    candidates.reverse();
    candidates.sort_by(|a, b| a.score(forecast).total_cmp(&b.score(forecast)));

    let mut varied = Vec::new();
    if let Some(best) = candidates.last() {
        for recipe in variations::of(best.plan.recipe()).into_iter().take(affordable) {
            let improves = |it: &Candidate| it.score(forecast) > best.score(forecast) + LEAST_IMPROVEMENT;
            varied.extend(Candidate::of(forecast, &best.choice, &recipe)?.filter(improves));
        }
    }
    varied.sort_by(|a, b| a.score(forecast).total_cmp(&b.score(forecast)));
    candidates.extend(varied);
    for Candidate { plan, gains, choice, .. } in &candidates {
        tracing::debug!(recipe = %plan.recipe(), gain = gains[0], loss = choice.loss, "ranked");
    }
    Ok(candidates)
}

/// The best candidate that can be lowered, and for an object those that add enough at other sizes.
fn best_versions(forecast: &Forecast, mut candidates: Vec<Candidate>) -> Result<Vec<Chosen>, Kept> {
    let is_eager = forecast.situation.is_eager();
    let best_gain = candidates.last().map(|best| best.gains[0]);
    let is_on_spec = forecast.situation.is_ahead_of_time() && forecast.known_sizes().is_none();
    let least_worth = if is_on_spec { WORTH_OF_A_VERSION } else { forecast.least_gain().ln() / 2.0 };
    candidates.retain(|candidate| is_eager || worth(forecast, &[candidate]) > least_worth);

    let mut versions: Vec<Chosen> = Vec::new();
    let most = if forecast.situation.is_ahead_of_time() && !is_eager { MOST_VERSIONS } else { 1 };
    while versions.len() < most {
        let chosen: Vec<&Candidate> = versions.iter().map(|version| &version.candidate).collect();
        let added = |candidate: &Candidate| {
            worth(forecast, &[&chosen[..], &[candidate]].concat()) - worth(forecast, &chosen)
        };
        if !chosen.is_empty() {
            candidates.retain(|candidate| added(candidate) > WORTH_OF_A_VERSION);
            candidates.sort_by(|a, b| added(a).total_cmp(&added(b)));
        }
        let Some(next) = candidates.pop() else { break };
        versions.extend(unless_refused(next.without_idle_threads(forecast)?.lowered(forecast))?);
    }
    if versions.is_empty() { Err(best_gain.map_or(Kept::NoCandidate, Kept::NoGain)) } else { Ok(versions) }
}

/// The mean logarithm of the speed-up, when each sample gets the best of these or the original.
fn worth(forecast: &Forecast, versions: &[&Candidate]) -> f64 {
    let best = |at: usize| {
        let gains = versions.iter().map(|version| version.gains[at] * version.credit_beside(versions[0]));
        gains.filter(|gain| *gain >= forecast.least_gain()).fold(1.0, f64::max)
    };
    forecast.samples.iter().enumerate().map(|(at, sample)| sample.weight * best(at).ln()).sum()
}

impl Candidate {
    pub fn new(forecast: &Forecast, choice: Choice, plan: Rc<Plan>) -> Candidate {
        let sketch = forecast.situation.sketch(&plan);
        let gains = forecast.samples.iter().map(|sample| forecast.gain(&sketch, &sample.frame)).collect();
        Candidate { choice, plan, sketch, gains }
    }

    /// Nothing if the recipe is illegal, past a limit or tried.
    fn of(forecast: &Forecast, choice: &Choice, recipe: &Recipe) -> Result<Option<Candidate>, Refusal> {
        let plan = unless_refused(forecast.nest.plan(recipe))?;
        let untried = plan.filter(|plan| !(forecast.situation.is_tried)(plan.recipe()));
        Ok(untried.map(|plan| Candidate::new(forecast, choice.clone(), plan)))
    }

    /// At other sizes than the usual ones, a loss only means that the original runs.
    fn score(&self, forecast: &Forecast) -> f64 {
        let counted = |at: usize| self.gains[at].max(if at == 0 { f64::MIN_POSITIVE } else { 1.0 });
        let predicted: f64 =
            forecast.samples.iter().enumerate().map(|(at, sample)| sample.weight * counted(at).ln()).sum();
        predicted - PRECEDENT_WEIGHT * f64::from(self.choice.loss)
    }

    /// The part of its predicted speed-up that counts against the first version's, which the precedents preferred.
    pub fn credit_beside(&self, first: &Candidate) -> f64 {
        (PRECEDENT_WEIGHT * f64::from(first.choice.loss - self.choice.loss)).exp().clamp(LEAST_CREDIT, 1.0)
    }

    fn without_idle_threads(self, forecast: &Forecast) -> Result<Candidate, Refusal> {
        let are_idle = forecast.samples.iter().all(|sample| {
            let [serial, threaded] = forecast.seconds(&self.sketch, &forecast.workload(&sample.frame));
            threaded >= serial
        });
        if !are_idle || forecast.situation.is_eager() {
            return Ok(self);
        }
        let serial =
            Candidate::of(forecast, &self.choice, &self.plan.recipe().without(StepKind::Parallelize))?;
        Ok(serial.unwrap_or(self))
    }

    pub fn lowered(self, forecast: &Forecast) -> Result<Chosen, Refusal> {
        Ok(Chosen { kernel: lower(&self.plan, forecast.situation.widest())?, candidate: self })
    }
}

/// A bug of ours stays an error.
fn unless_refused<T>(result: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    match result {
        Err(bug @ Refusal::Internal(_)) => Err(bug),
        other => Ok(other.inspect_err(|refusal| tracing::debug!(%refusal)).ok()),
    }
}
