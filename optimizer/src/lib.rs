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

use nestwise_compiler::host::Hook;
use nestwise_compiler::lower::lower;
use nestwise_ir::{Guard, Nest, RowByRow};
use nestwise_kb::{Basis, Choice, Timed, Usage};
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
    let Some(dense) = situation.is_ahead_of_time().then(|| Dense::of(nest)).flatten() else {
        let as_written =
            decide(nest, situation, situation.usage, None).map_or_else(Kept::into_verdict, Ok)?;
        return Ok(Decision { dense: None, as_written });
    };
    let [dense_usage, other_usage] = [true, false].map(|holds| Some(dense.part_of(situation.usage?, holds)));
    let as_written =
        decide(nest, situation, other_usage.as_ref(), None).map_or_else(Kept::into_verdict, Ok)?;
    if dense_usage.is_none() && matches!(as_written, Verdict::Kept(Kept::SlowerWhenTimed)) {
        return Ok(Decision { dense: None, as_written });
    }

    // What was timed on a nest also holds for its dense version, which the knowledge base may never have seen.
    let timed =
        as_written.optimization().filter(|how| how.choice.basis == Basis::Measured && dense_usage.is_none());
    let timed = timed.map(|how| Choice { recipe: Some(how.recipe.clone()), ..how.choice.clone() });
    let if_dense = decide(&AnalysedNest::new(dense.nest.clone()), situation, dense_usage.as_ref(), timed)
        .map_or_else(Kept::into_verdict, Ok)?;
    Ok(Decision {
        dense: Some(Special { nest: dense.nest, verdict: if_dense.only_if(dense.holds.clone()) }),
        as_written: as_written.only_if(!dense.holds),
    })
}

/// The form of the nest that an object runs on this frame.
pub fn as_specialized(nest: &Nest, frame: &[u64]) -> Nest {
    Dense::of(nest).filter(|dense| dense.holds_on(frame)).map_or_else(|| nest.clone(), |dense| dense.nest)
}

/// From the nest to its kernels, and the sizes at which they run.
fn decide(
    nest: &AnalysedNest,
    situation: &Situation,
    usage: Option<&Usage>,
    timed: Option<Choice>,
) -> Result<Verdict, Kept> {
    let usage = usage.filter(|_| !situation.is_eager());
    if usage.is_some_and(|usage| usage.sizes.is_empty()) {
        return Err(Kept::Cold);
    }
    let mut forecast = Forecast::new(nest, situation, usage.map_or(&[], |usage| &usage.sizes));
    let timed = usage.map(|usage| tuned_choice(usage, &forecast)).transpose()?.flatten().or(timed);

    let is_blind = situation.sizes.is_none() && !situation.is_eager();
    let usual_seconds = forecast.original_seconds(&forecast.workload(&forecast.samples[0].frame));
    if is_blind
        && timed.is_none()
        && usual_seconds < dispatch::least_seconds(&forecast)
        && !forecast.depends_on_data()
    {
        return Err(Kept::TooShort(usual_seconds));
    }
    if let (Recipes::Advised(advice), None) = (situation.recipes, usage) {
        forecast.model = forecast.model.with(advice.knowledge.coefficients());
    }

    let as_timed = timed.and_then(|choice| {
        let plan = nest.plan(choice.recipe.as_ref()?).ok()?;
        Candidate::new(&forecast, choice, plan).lowered(&forecast).ok()
    });
    let chosen = as_timed.map_or_else(|| choose(&forecast), |chosen| Ok(vec![chosen]))?;

    let candidates: Vec<&Candidate> = chosen.iter().map(|chosen| &chosen.candidate).collect();
    let dispatch =
        (is_blind && situation.is_ahead_of_time()).then(|| dispatch::dispatch(&forecast, &candidates));
    let versions = chosen.into_iter().map(|chosen| for_every_target(chosen, &forecast));
    Ok(Verdict::Optimized(Optimized { versions: versions.collect::<Result<_, _>>()?, dispatch }))
}

/// Nothing if the nest was not timed.
fn tuned_choice(usage: &Usage, forecast: &Forecast) -> Result<Option<Choice>, Kept> {
    let Some(Timed { recipe, speed_up }) = &usage.timed else { return Ok(None) };
    let choice = Choice::guess(Some(recipe.clone().ok_or(Kept::SlowerWhenTimed)?));
    Ok(Some(Choice {
        basis: Basis::Measured,
        speedup: Some(*speed_up),
        timed_with: Some(forecast.nest.features(forecast.known_sizes())?),
        ..choice
    }))
}

fn for_every_target(
    Chosen { candidate, kernel }: Chosen,
    forecast: &Forecast,
) -> Result<Optimization, Refusal> {
    let (Candidate { choice, plan, sketch, .. }, situation) = (candidate, forecast.situation);
    let narrower = situation.targets.iter().filter(|target| target.isa < kernel.isa);
    let mut kernels = narrower.map(|&target| lower(&plan, target)).collect::<Result<Vec<_>, _>>()?;
    kernels.push(kernel);

    let may_fail = kernels.iter().any(|kernel| kernel.calls(Hook::Allocate));
    let row_by_row = RowByRow::of(forecast.nest).filter(|_| !may_fail);
    let is_serial = situation.is_ahead_of_time() && !situation.widest().threads;
    Ok(Optimization {
        recipe: if is_serial { plan.recipe().without(StepKind::Parallelize) } else { plan.recipe().clone() },
        choice,
        prediction: forecast.prediction(&sketch),
        guard: Guard { row_by_row, ..plan.guard().clone() },
        kernels,
        mappings: plan.mappings(),
        scratch_note: plan.scratch_note(),
    })
}
