//! Every decision about a nest: whether to change it, by which recipe, and for which sizes.
//!
//! Internal to nestwise: this API changes between releases.

mod analysed;
mod choose;
pub mod cost;
mod decision;
mod dense;
mod dispatch;
mod forecast;
mod situation;
mod variations;

use nestwise_compiler::lower::lower;
use nestwise_kb::Basis;
use nestwise_transforms::{Refusal, StepKind};

pub use analysed::AnalysedNest;
use choose::{Candidate, Chosen, choose};
pub use decision::{Decision, Dispatch, Kept, Optimization, Optimized, Prediction, Share, Special, Verdict};
use dense::Dense;
use forecast::Forecast;
pub use nestwise_features::demand::HostCompiler;
pub use situation::{Advice, Baseline, Destination, Recipes, Situation, recorded_as};

/// Fails only with [`Refusal::Internal`], a bug of ours.
pub fn optimize(nest: &AnalysedNest, situation: &Situation) -> Result<Decision, Refusal> {
    let as_written = decide(nest, situation, None).map_or_else(Kept::into_verdict, Ok)?;
    let wants_dense_version =
        situation.is_ahead_of_time() && !matches!(as_written, Verdict::Kept(Kept::SlowerWhenTimed));
    let Some(dense) = wants_dense_version.then(|| Dense::of(nest)).flatten() else {
        return Ok(Decision { dense: None, as_written });
    };

    // What was timed on a nest also holds for its dense version, which the knowledge base has never seen.
    let timed = as_written.optimization().filter(|how| how.choice.basis == Basis::Measured);
    let if_dense = decide(&AnalysedNest::new(dense.nest.clone()), situation, timed)
        .map_or_else(Kept::into_verdict, Ok)?;
    Ok(Decision {
        dense: Some(Special { nest: dense.nest, verdict: if_dense.only_if(dense.holds.clone()) }),
        as_written: as_written.only_if(!dense.holds),
    })
}

/// From the nest to its kernels, and the sizes at which they run.
fn decide(nest: &AnalysedNest, situation: &Situation, timed: Option<&Optimization>) -> Result<Verdict, Kept> {
    let mut forecast = Forecast::new(nest, situation);
    let is_blind = situation.sizes.is_none() && !situation.is_eager();
    let usual_seconds = forecast.original_seconds(&forecast.workload(&forecast.samples[0].frame));
    if is_blind && usual_seconds < dispatch::LEAST_SECONDS && !forecast.depends_on_data() {
        return Err(Kept::TooShort(usual_seconds));
    }
    if let Recipes::Advised(advice) = situation.recipes {
        forecast.model = forecast.model.with(advice.knowledge.coefficients());
    }

    let as_timed = timed.and_then(|timed| {
        Candidate::new(&forecast, timed.choice.clone(), nest.plan(&timed.recipe).ok()?)
            .lowered(&forecast)
            .ok()
    });
    let chosen = as_timed.map_or_else(|| choose(&forecast), |chosen| Ok(vec![chosen]))?;

    let candidates: Vec<&Candidate> = chosen.iter().map(|chosen| &chosen.candidate).collect();
    let dispatch =
        (is_blind && situation.is_ahead_of_time()).then(|| dispatch::dispatch(&forecast, &candidates));
    let versions = chosen.into_iter().map(|chosen| for_every_target(chosen, &forecast));
    Ok(Verdict::Optimized(Optimized { versions: versions.collect::<Result<_, _>>()?, dispatch }))
}

fn for_every_target(
    Chosen { candidate, kernel }: Chosen,
    forecast: &Forecast,
) -> Result<Optimization, Refusal> {
    let (Candidate { choice, plan, sketch, .. }, situation) = (candidate, forecast.situation);
    let narrower = situation.targets.iter().filter(|target| target.isa < kernel.isa);
    let mut kernels = narrower.map(|&target| lower(&plan, target)).collect::<Result<Vec<_>, _>>()?;
    kernels.push(kernel);

    let is_serial = situation.is_ahead_of_time() && !situation.widest().threads;
    Ok(Optimization {
        recipe: if is_serial { plan.recipe().without(StepKind::Parallelize) } else { plan.recipe().clone() },
        choice,
        prediction: forecast.prediction(&sketch),
        guard: plan.guard().clone(),
        kernels,
        mappings: plan.mappings(),
        scratch_note: plan.scratch_note(),
    })
}
