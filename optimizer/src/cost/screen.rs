//! How a recipe that worked elsewhere would do on this nest, by a rough count of cycles.

use nestwise_transforms::{Analysis, FEW_TRIPS, Hottest, Plan, Recipe, Refusal, StepKind};

use super::cycles::{Cycles, cycles};
use crate::AnalysedNest;

/// What can be had with no experience.
const SIMPLE_RECIPES: [&str; 4] =
    ["vectorize(lane, 2); parallelize", "vectorize(lane, 2)", "jam(middle, 4); parallelize", "normal"];
/// A rough count is believed only beyond this factor.
const CLEARLY_SLOWER: f64 = 1.5;

pub enum Prediction<'a> {
    Gains(Plan),
    /// The host compiler's code is about as good, and has no guard to pay for.
    NoGain(Plan),
    /// This simple recipe is clearly faster: the plan gives up vectors, say, or walks down columns.
    SlowerThan(&'a Recipe),
}

/// Plans a recipe that was not timed on this nest, adapts it and judges it.
pub fn predict<'a>(
    nest: &'a AnalysedNest,
    recipe: &Recipe,
    threads: bool,
) -> Result<Prediction<'a>, Refusal> {
    let analysis = nest.analysis()?;
    let plan = adapted(analysis, analysis.plan(recipe)?);
    let own = cycles(&plan).with(threads);

    let simple = nest.simple_plans.get_or_init(|| simple_plans(analysis));
    let simple = || simple.iter().map(|(recipe, cycles)| (recipe, cycles.with(threads)));
    if let Some((fastest, least)) = simple().min_by(|a, b| a.1.total_cmp(&b.1))
        && own > CLEARLY_SLOWER * least
    {
        return Ok(Prediction::SlowerThan(fastest));
    }

    // The rough count sees no caches, so it can judge only a plan that keeps the order of the source's loops.
    let keeps_order = plan.statements.iter().all(|statement| statement.keeps_order);
    let is_as_slow =
        simple().any(|(recipe, plain)| recipe.steps().is_empty() && plain <= CLEARLY_SLOWER * own);
    Ok(if keeps_order && is_as_slow { Prediction::NoGain(plan) } else { Prediction::Gains(plan) })
}

fn simple_plans(analysis: &Analysis) -> Vec<(Recipe, Cycles)> {
    let plans = SIMPLE_RECIPES.iter().filter_map(|text| analysis.plan(&text.parse().ok()?).ok());
    plans.map(|plan| (plan.recipe().clone(), cycles(&plan))).collect()
}

/// The plan with a step that its precedent did not need, and without those that only its precedent could use.
fn adapted(analysis: &Analysis, plan: Plan) -> Plan {
    let adaptations: [fn(&Analysis, &Plan) -> Option<Plan>; 6] = [
        with_small_blocks_in_order,
        with_short_sums_unskewed,
        with_short_sums_in_registers,
        with_sums_innermost,
        without_wasted_lanes,
        without_wasted_threads,
    ];
    adaptations.iter().fold(plan, |plan, adapt| adapt(analysis, &plan).unwrap_or(plan))
}

/// isl's schedule brings uses of the same data together. In a batch of small blocks they are so already.
fn with_small_blocks_in_order(analysis: &Analysis, plan: &Plan) -> Option<Plan> {
    if !are_short(analysis, |hottest| &hottest.points[1..]) {
        return None;
    }
    without(StepKind::Schedule, analysis, plan)
}

/// Skewed rows run in step only between their ends, and short ones are all ends. A skew that another step
/// needs stays.
fn with_short_sums_unskewed(analysis: &Analysis, plan: &Plan) -> Option<Plan> {
    if !are_short(analysis, |hottest| &hottest.sums) {
        return None;
    }
    let keeps_other_steps =
        |straight: &Plan| straight.recipe().steps().len() + 1 == plan.recipe().steps().len();
    without(StepKind::Skew, analysis, plan).filter(keeps_other_steps)
}

/// `store` lets a long sum be tiled. For a short one, it only adds passes over the results.
fn with_short_sums_in_registers(analysis: &Analysis, plan: &Plan) -> Option<Plan> {
    if !are_short(analysis, |hottest| &hottest.sums) {
        return None;
    }
    without(StepKind::Store, analysis, plan).filter(|direct| direct.recipe().has(StepKind::Vectorize))
}

/// A precedent whose sums were innermost already is recorded without `sink`, and its register tile needs
/// the step elsewhere.
fn with_sums_innermost(analysis: &Analysis, plan: &Plan) -> Option<Plan> {
    let has = |kind: StepKind| plan.recipe().has(kind);
    if has(StepKind::Sink) || !has(StepKind::Jam) || !has(StepKind::Vectorize) {
        return None;
    }
    let sunk = analysis.plan(&format!("sink; {}", plan.recipe()).parse().ok()?).ok()?;
    (cycles(plan).with(true) > CLEARLY_SLOWER * cycles(&sunk).with(true)).then_some(sunk)
}

/// Lanes that are filled and emptied one by one can cost more than their arithmetic saves.
fn without_wasted_lanes(analysis: &Analysis, plan: &Plan) -> Option<Plan> {
    if cycles(plan).wastes_lanes() { without(StepKind::Vectorize, analysis, plan) } else { None }
}

fn without_wasted_threads(analysis: &Analysis, plan: &Plan) -> Option<Plan> {
    if cycles(plan).wastes_threads() { without(StepKind::Parallelize, analysis, plan) } else { None }
}

/// Whether the hottest statement has such loops, and each has a small fixed size.
fn are_short(analysis: &Analysis, loops: impl Fn(&Hottest) -> &[usize]) -> bool {
    let Some(hottest) = analysis.hottest() else { return false };
    let is_short = |&depth: &usize| hottest.placed.has_at_most(FEW_TRIPS, depth);
    !loops(&hottest).is_empty() && loops(&hottest).iter().all(is_short)
}

fn without(kind: StepKind, analysis: &Analysis, plan: &Plan) -> Option<Plan> {
    if !plan.recipe().has(kind) {
        return None;
    }
    let steps = plan.recipe().steps().iter().filter(|step| step.kind() != kind);
    analysis.plan(&Recipe::new(steps.cloned().collect()).ok()?).ok()
}
