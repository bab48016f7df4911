//! Whether a recipe that worked elsewhere fits this nest, by a rough count of cycles.

use super::Analysis;
use crate::placed::Placed;
use crate::plan::Cycles;
use crate::roles::{FEW_TRIPS, Part, parts};
use crate::tree::position_of;
use crate::{Plan, Recipe, Refusal, StepKind};

/// What can be had with no experience.
const SIMPLE_RECIPES: [&str; 4] =
    ["vectorize(lane, 2); parallelize", "vectorize(lane, 2)", "jam(middle, 4); parallelize", "normal"];
/// A rough count is believed only beyond this factor.
const CLEARLY_SLOWER: f64 = 1.5;

pub enum Screened<'a> {
    Fits(Plan),
    /// The host compiler's code is about as good.
    Futile(Plan),
    /// This simple recipe is clearly faster.
    Misfires(&'a Recipe),
}

impl Analysis {
    /// Plans a recipe that was not timed on this nest, mends it and judges it.
    pub fn screen(&self, recipe: &Recipe, threads: bool) -> Result<Screened<'_>, Refusal> {
        let plan = self.mended(self.plan(recipe)?);
        Ok(match self.simpler_than(&plan, threads) {
            Some(simpler) => Screened::Misfires(simpler),
            None if self.is_futile(&plan, threads) => Screened::Futile(plan),
            None => Screened::Fits(plan),
        })
    }

    /// The plan with a step that its precedent did not need, and without one that only its precedent could use.
    fn mended(&self, plan: Plan) -> Plan {
        let plan = self.with_small_blocks_in_order(&plan).unwrap_or(plan);
        let plan = self.with_short_sums_unskewed(&plan).unwrap_or(plan);
        let plan = self.with_short_sums_in_registers(&plan).unwrap_or(plan);
        let plan = self.with_sums_innermost(&plan).unwrap_or(plan);
        let plan = self.without_wasted_lanes(&plan).unwrap_or(plan);
        self.without_wasted_threads(&plan).unwrap_or(plan)
    }

    /// isl's schedule brings uses of the same data together. In a batch of small blocks they are so already.
    fn with_small_blocks_in_order(&self, plan: &Plan) -> Option<Plan> {
        self.are_short(|part| &part.points[1..]).then(|| self.without(StepKind::Schedule, plan))?
    }

    /// Skewed rows run in step only between their ends, and short ones are all ends. A skew that another step
    /// needs stays.
    fn with_short_sums_unskewed(&self, plan: &Plan) -> Option<Plan> {
        let straight = self.are_short(|part| &part.sums).then(|| self.without(StepKind::Skew, plan))??;
        (straight.recipe.steps().len() + 1 == plan.recipe.steps().len()).then_some(straight)
    }

    /// `store` lets a long sum be tiled. For a short one, it only adds passes over the results.
    fn with_short_sums_in_registers(&self, plan: &Plan) -> Option<Plan> {
        let direct = self.are_short(|part| &part.sums).then(|| self.without(StepKind::Store, plan))??;
        direct.recipe.has(StepKind::Vectorize).then_some(direct)
    }

    /// Whether the hottest statement has such loops, and each has a small fixed size.
    fn are_short(&self, loops: impl Fn(&Part) -> &[usize]) -> bool {
        let (model, trees) = (&self.plain.model, &self.plain.normal);
        let Some(&action) = parts(model, trees).first() else { return false };
        let hottest = Part::of(model, trees, action).zip(Placed::at(model, &position_of(trees, action)));
        hottest.is_some_and(|(part, placed)| {
            !loops(&part).is_empty() && loops(&part).iter().all(|&depth| placed.has_at_most(FEW_TRIPS, depth))
        })
    }

    /// A precedent whose sums were innermost already is recorded without `sink`, and its register tile needs
    /// the step elsewhere.
    fn with_sums_innermost(&self, plan: &Plan) -> Option<Plan> {
        let has = |kind: StepKind| plan.recipe.has(kind);
        if has(StepKind::Sink) || !has(StepKind::Jam) || !has(StepKind::Vectorize) {
            return None;
        }
        let sunk = self.plan(&format!("sink; {}", plan.recipe).parse().ok()?).ok()?;
        (plan.rough_cycles.with(true) > CLEARLY_SLOWER * sunk.rough_cycles.with(true)).then_some(sunk)
    }

    /// Lanes that are filled and emptied one by one can cost more than their arithmetic saves.
    fn without_wasted_lanes(&self, plan: &Plan) -> Option<Plan> {
        plan.rough_cycles.wastes_lanes().then(|| self.without(StepKind::Vectorize, plan))?
    }

    fn without_wasted_threads(&self, plan: &Plan) -> Option<Plan> {
        plan.rough_cycles.wastes_threads().then(|| self.without(StepKind::Parallelize, plan))?
    }

    fn without(&self, kind: StepKind, plan: &Plan) -> Option<Plan> {
        let steps = plan.recipe.steps().iter().filter(|step| step.kind() != kind);
        plan.recipe.has(kind).then(|| self.plan(&Recipe::new(steps.cloned().collect()).ok()?).ok())?
    }

    /// A simple recipe that is clearly faster by a rough count, if the plan misfires: it gives up vectors, say,
    /// or walks down columns.
    fn simpler_than(&self, plan: &Plan, threads: bool) -> Option<&Recipe> {
        let counts = self.simple().iter().map(|(recipe, cycles)| (recipe, cycles.with(threads)));
        let (recipe, cycles) = counts.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (plan.rough_cycles.with(threads) > CLEARLY_SLOWER * cycles).then_some(recipe)
    }

    /// Whether the host compiler's code is about as good, with no guard to pay for. Only a plan that keeps the
    /// order of the source's loops can be judged so: the rough count does not see caches.
    fn is_futile(&self, plan: &Plan, threads: bool) -> bool {
        let as_slow = |(recipe, cycles): &(Recipe, Cycles)| {
            recipe.steps().is_empty()
                && cycles.with(threads) <= CLEARLY_SLOWER * plan.rough_cycles.with(threads)
        };
        plan.keeps_order && self.simple().iter().any(as_slow)
    }

    fn simple(&self) -> &[(Recipe, Cycles)] {
        self.simple.get_or_init(|| {
            let plans = SIMPLE_RECIPES.iter().filter_map(|text| self.plan(&text.parse().ok()?).ok());
            plans.map(|plan| (plan.recipe, plan.rough_cycles)).collect()
        })
    }
}
