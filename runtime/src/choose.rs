//! From a nest's analysis and what is known, to the first recipe that works on it.

use nestwise_compiler::Target;
use nestwise_compiler::lir::Kernel;
use nestwise_compiler::lower::lower;
use nestwise_kb::{Basis, Choice, Knowledge, Query, Strategy};
use nestwise_transforms::{Analysis, Plan, Recipe, Refusal, Screened};

pub struct Request<'a> {
    pub query: &'a Query,
    pub strategy: Strategy,
    pub seed: u64,
    /// Transform the nest even where the original is expected to be as fast.
    pub eager: bool,
    /// Recipes to pass over, as [`Plan::recipe`] gives them.
    pub tried: &'a [Recipe],
}

pub enum Decision {
    Transform(Box<Chosen>),
    /// With the advice to keep the original, or `None` if every candidate was refused or tried.
    Keep(Option<Choice>),
}

pub struct Chosen {
    pub choice: Choice,
    pub plan: Plan,
    pub kernel: Kernel,
}

/// A candidate that is illegal, past a limit, or misfires gives way to the next. Only a bug of ours is an error.
pub fn choose(
    analysis: &Analysis,
    knowledge: &Knowledge,
    request: &Request,
    target: Target,
) -> Result<Decision, Refusal> {
    let mut candidates = knowledge.candidates(request.query, request.strategy, request.seed);
    if request.eager && request.strategy != Strategy::Original {
        candidates.retain(|choice| choice.recipe.is_some());
        candidates.push(guess(Recipe::default()));
    }
    let (mut candidates, mut simpler) = (candidates.into_iter().peekable(), None);
    let is_experience = |choice: &Choice| choice.recipe.is_some() && choice.basis != Basis::Guess;
    while let Some(choice) =
        candidates.next_if(is_experience).or_else(|| simpler.take()).or_else(|| candidates.next())
    {
        let Some(recipe) = &choice.recipe else { return Ok(Decision::Keep(Some(choice))) };
        let may_misfire = request.strategy == Strategy::Learned && choice.basis != Basis::Measured;
        let screened = if may_misfire {
            analysis.screen(recipe, target.threads)
        } else {
            analysis.plan(recipe).map(Screened::Fits)
        };
        let lowered = match screened {
            Ok(Screened::Misfires(better)) => {
                tracing::debug!(%recipe, "misfires");
                simpler = Some(guess(better.clone()));
                continue;
            }
            Ok(Screened::Futile(_)) if !request.eager => continue,
            Ok(Screened::Fits(plan) | Screened::Futile(plan)) if request.tried.contains(plan.recipe()) => {
                continue;
            }
            Ok(Screened::Fits(plan) | Screened::Futile(plan)) => {
                lower(&plan, target).map(|kernel| (kernel, plan))
            }
            Err(refusal) => Err(refusal),
        };
        match lowered {
            Ok((kernel, plan)) => return Ok(Decision::Transform(Box::new(Chosen { choice, plan, kernel }))),
            Err(bug @ Refusal::Internal(_)) => return Err(bug),
            Err(refusal) => tracing::debug!(%recipe, %refusal),
        }
    }
    Ok(Decision::Keep(None))
}

fn guess(recipe: Recipe) -> Choice {
    Choice { recipe: Some(recipe), basis: Basis::Guess, speedup: None, precedents: Vec::new() }
}
