//! Every decision about a nest: whether to change it, by which recipe, and for which sizes.
//!
//! Internal to nestwise: this API changes between releases.

mod analysed;
mod choose;
pub mod cost;
mod decision;
mod dense;
mod situation;

use nestwise_compiler::lower::lower;
use nestwise_ir::Cond;
use nestwise_kb::Basis;
use nestwise_transforms::{Recipe, Refusal, StepKind};

pub use analysed::AnalysedNest;
use choose::{Chosen, choose};
pub use decision::{Decision, Kept, Optimization, Verdict, Version};
use dense::Dense;
pub use situation::{Advice, Baseline, Destination, Recipes, Situation, recorded_as};

/// Fails only with [`Refusal::Internal`], a bug of ours.
pub fn optimize(nest: &AnalysedNest, situation: &Situation) -> Result<Decision, Refusal> {
    let as_written = decide(nest, situation)?;
    let wants_dense_version =
        situation.is_ahead_of_time() && !matches!(as_written, Verdict::Kept(Kept::SlowerWhenTimed));
    let Some(dense) = wants_dense_version.then(|| Dense::of(nest)).flatten() else {
        return Ok(Decision { dense: None, as_written });
    };

    let dense_nest = AnalysedNest::new(dense.nest.clone());
    let if_dense = match with_timed_recipe(&as_written, &dense_nest, situation) {
        Some(verdict) => verdict,
        None => decide(&dense_nest, situation)?,
    };
    Ok(Decision {
        dense: Some(Version { nest: dense.nest, verdict: if_dense.only_if(dense.holds.clone()) }),
        as_written: as_written.only_if(!dense.holds),
    })
}

/// One version, from the nest to its kernels.
fn decide(nest: &AnalysedNest, situation: &Situation) -> Result<Verdict, Refusal> {
    let is_blind = situation.sizes.is_none() && !situation.is_eager();
    if is_blind && let Some(why) = cost::rules_out(nest, situation.baseline) {
        return Ok(Verdict::Kept(Kept::Trivial(why)));
    }

    let chosen = match choose(nest, situation) {
        Ok(chosen) => chosen,
        Err(kept) => return kept.into_verdict(),
    };
    let is_untimed = chosen.choice.basis != Basis::Measured;
    let suitable_sizes = if is_blind && is_untimed { cost::suitable_sizes(&chosen.plan) } else { Cond::TRUE };

    let optimization = match for_every_target(chosen, situation) {
        Ok(optimization) => optimization,
        Err(refusal) => return Kept::Refused(refusal).into_verdict(),
    };
    let gives_up_threads = situation.baseline.is_threaded && !optimization.recipe.has(StepKind::Parallelize);
    if gives_up_threads && !situation.is_eager() {
        return Ok(Verdict::Kept(Kept::LosesThreads));
    }
    Ok(Verdict::Optimized(Box::new(optimization)).only_if(suitable_sizes))
}

/// What was timed on a nest also holds for its dense version, which the knowledge base has never seen.
fn with_timed_recipe(as_written: &Verdict, dense: &AnalysedNest, situation: &Situation) -> Option<Verdict> {
    let timed = as_written.optimization().filter(|how| how.choice.basis == Basis::Measured)?;
    let plan = dense.analysis().ok()?.plan(&timed.recipe).ok()?;
    let chosen = Chosen::lowered(timed.choice.clone(), plan, situation).ok()?;
    Some(Verdict::Optimized(Box::new(for_every_target(chosen, situation).ok()?)))
}

fn for_every_target(
    Chosen { choice, plan, kernel }: Chosen,
    situation: &Situation,
) -> Result<Optimization, Refusal> {
    let narrower = situation.targets.iter().filter(|target| target.isa < kernel.isa);
    let mut kernels = narrower.map(|&target| lower(&plan, target)).collect::<Result<Vec<_>, _>>()?;
    kernels.push(kernel);

    let mut steps = plan.recipe().steps().to_vec();
    if situation.is_ahead_of_time() && !situation.widest().threads {
        steps.retain(|step| step.kind() != StepKind::Parallelize);
    }
    Ok(Optimization {
        recipe: Recipe::new(steps).unwrap_or_default(),
        choice,
        guard: plan.guard().clone(),
        kernels,
        mappings: plan.mappings(),
        scratch_note: plan.scratch_note(),
    })
}
