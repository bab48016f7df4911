//! From the candidates to the first that works on the nest.

use nestwise_compiler::lir::Kernel;
use nestwise_compiler::lower::lower;
use nestwise_kb::{Basis, Choice, Strategy};
use nestwise_transforms::{Plan, Recipe, Refusal};

use crate::cost::{self, Prediction};
use crate::{AnalysedNest, Kept, Recipes, Situation};

pub struct Chosen {
    pub choice: Choice,
    pub plan: Plan,
    /// For the widest target.
    pub kernel: Kernel,
}

/// What became of one candidate.
enum Attempt {
    Works(Box<Chosen>),
    /// This simple recipe is clearly faster.
    Beaten(Recipe),
    PassedOver,
}

impl Chosen {
    pub fn lowered(choice: Choice, plan: Plan, situation: &Situation) -> Result<Chosen, Refusal> {
        Ok(Chosen { kernel: lower(&plan, situation.widest())?, choice, plan })
    }
}

pub fn choose(nest: &AnalysedNest, situation: &Situation) -> Result<Chosen, Kept> {
    match situation.recipes {
        Recipes::Given(recipe) => {
            let plan = nest.analysis()?.plan(recipe)?;
            if (situation.is_tried)(plan.recipe()) {
                return Err(Kept::Tried(plan.recipe().clone()));
            }
            Ok(Chosen::lowered(guess(recipe.clone()), plan, situation)?)
        }
        Recipes::Borrowed(recipes) => {
            let borrowed = |recipe: &Recipe| Choice { basis: Basis::Precedent, ..guess(recipe.clone()) };
            first_that_works(nest, situation, recipes.iter().map(borrowed).collect(), Strategy::Learned)
        }
        Recipes::Advised(advice) => {
            let query = situation.query(nest)?;
            let mut candidates = advice.knowledge.candidates(&query, advice.strategy, advice.seed);
            if advice.eager && advice.strategy != Strategy::Original {
                candidates.retain(|choice| choice.recipe.is_some());
                candidates.push(guess(Recipe::default()));
            }
            first_that_works(nest, situation, candidates, advice.strategy)
        }
    }
}

/// A candidate that is illegal, past a limit or predicted to be slow gives way to the next. A simple recipe that
/// has beaten one takes its turn when experience has none left.
fn first_that_works(
    nest: &AnalysedNest,
    situation: &Situation,
    candidates: Vec<Choice>,
    strategy: Strategy,
) -> Result<Chosen, Kept> {
    let is_experience = |choice: &Choice| choice.recipe.is_some() && choice.basis != Basis::Guess;
    let (mut candidates, mut simpler) = (candidates.into_iter().peekable(), None);
    loop {
        let next = match candidates.next_if(is_experience) {
            None if simpler.is_some() => simpler.take(),
            None => candidates.next(),
            experienced => experienced,
        };
        let choice = next.ok_or(Kept::NoCandidate)?;
        let Some(recipe) = choice.recipe.clone() else {
            return Err(match choice.basis {
                Basis::Measured => Kept::SlowerWhenTimed,
                Basis::Precedent => Kept::SlowerOnSimilarNests,
                Basis::Guess => Kept::NoCandidate,
            });
        };
        let is_trusted = strategy != Strategy::Learned || choice.basis == Basis::Measured;
        match attempt(nest, situation, choice, &recipe, is_trusted) {
            Ok(Attempt::Works(chosen)) => return Ok(*chosen),
            Ok(Attempt::Beaten(better)) => simpler = Some(guess(better)),
            Ok(Attempt::PassedOver) => {}
            Err(bug @ Refusal::Internal(_)) => return Err(bug.into()),
            Err(refusal) => tracing::debug!(%recipe, %refusal),
        }
    }
}

fn attempt(
    nest: &AnalysedNest,
    situation: &Situation,
    choice: Choice,
    recipe: &Recipe,
    is_trusted: bool,
) -> Result<Attempt, Refusal> {
    let prediction = match is_trusted {
        true => Prediction::Gains(nest.analysis()?.plan(recipe)?),
        false => cost::predict(nest, recipe, situation.widest().threads)?,
    };
    let plan = match prediction {
        Prediction::SlowerThan(simpler) => {
            tracing::debug!(%recipe, %simpler, "predicted to be slower");
            return Ok(Attempt::Beaten(simpler.clone()));
        }
        Prediction::NoGain(_) if !situation.is_eager() => return Ok(Attempt::PassedOver),
        Prediction::Gains(plan) | Prediction::NoGain(plan) => plan,
    };
    if (situation.is_tried)(plan.recipe()) {
        return Ok(Attempt::PassedOver);
    }
    Ok(Attempt::Works(Box::new(Chosen::lowered(choice, plan, situation)?)))
}

fn guess(recipe: Recipe) -> Choice {
    Choice { recipe: Some(recipe), basis: Basis::Guess, speedup: None, precedents: Vec::new() }
}
