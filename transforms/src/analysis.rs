//! A nest analysed once, from which any number of recipes are planned.

use std::cell::OnceCell;

use nestwise_ir::{Guard, Nest};

use crate::isl::Parameters;
use crate::legality::Legal;
use crate::model::Model;
use crate::plan::Cycles;
use crate::tree::Tree;
use crate::{Plan, Recipe, Refusal, StepKind, Traits, dependences, forward, guard, normal, privatize, steps};

/// What can be had with no experience.
const SIMPLE_RECIPES: [&str; 4] =
    ["vectorize(lane, 2); parallelize", "vectorize(lane, 2)", "jam(middle, 4); parallelize", "normal"];
/// A rough count is believed only beyond this factor.
const CLEARLY_SLOWER: f64 = 1.5;

pub struct Analysis {
    guard: Guard,
    plain: Form,
    /// After the steps that change statements: `store`, `split`, and both. `None` if they change nothing.
    rewritten: [OnceCell<Result<Option<Form>, Refusal>>; 3],
    simple: OnceCell<Vec<(Recipe, Cycles)>>,
}

/// A model, with the schedules that recipes start from.
struct Form {
    model: Model,
    normal: Vec<Tree>,
    scheduled: OnceCell<Result<Vec<Tree>, Refusal>>,
}

impl Analysis {
    pub fn new(nest: &Nest) -> Result<Analysis, Refusal> {
        Analysis::of(nest, true)
    }

    /// Its guard also passes when loops are empty, for a caller that has no original to fall back on.
    pub fn for_all_sizes(nest: &Nest) -> Result<Analysis, Refusal> {
        Analysis::of(nest, false)
    }

    #[tracing::instrument(name = "analyse", skip_all)]
    fn of(nest: &Nest, skips_idle: bool) -> Result<Analysis, Refusal> {
        let parameters = Parameters::of(nest);
        let (guard, context) = guard::derive(nest, &parameters, skips_idle)?;
        let mut model = Model::new(nest, parameters, context);
        privatize::privatize(&mut model)?;
        forward::forward_loads(&mut model);
        Ok(Analysis {
            guard,
            plain: Form::new(model)?,
            rewritten: Default::default(),
            simple: OnceCell::new(),
        })
    }

    /// What every plan's guard includes.
    pub fn guard(&self) -> Guard {
        self.guard.clone()
    }

    /// `store`, `split` and `schedule` take effect first and `pack` last, wherever they are written.
    #[tracing::instrument(name = "plan", skip_all, fields(%recipe))]
    pub fn plan(&self, recipe: &Recipe) -> Result<Plan, Refusal> {
        let asks = |kind: StepKind| recipe.steps().iter().any(|step| step.kind() == kind);
        let stored =
            if asks(StepKind::Store) { self.rewrite(0, &self.plain, steps::store::store)? } else { None };
        let form = stored.unwrap_or(&self.plain);
        let slot = 1 + usize::from(stored.is_some());
        let split = if asks(StepKind::Split) { self.rewrite(slot, form, steps::split::split)? } else { None };
        let form = split.unwrap_or(form);
        let mut trees = if asks(StepKind::Schedule) { form.scheduled()? } else { form.normal.clone() };
        let rescheduled = trees != form.normal;

        let mut fired = Vec::new();
        for step in recipe.steps() {
            let before = trees.clone();
            steps::apply(&form.model, &mut trees, step).map_err(|refusal| match refusal {
                Refusal::Illegal(why) => Refusal::Illegal(format!("`{step}` is illegal here: {why}")),
                other => other,
            })?;
            fired.push(trees != before);
        }
        let legal = Legal::check(&form.model, trees)?;
        let (mut plan, packed) = Plan::new(&form.model, &legal, self.guard(), asks(StepKind::Pack))?;
        let effective = recipe.steps().iter().zip(fired).filter(|(step, fired)| match step.kind() {
            StepKind::Store => stored.is_some(),
            StepKind::Split => split.is_some(),
            StepKind::Schedule => rescheduled,
            StepKind::Pack => packed,
            _ => *fired,
        });
        plan.recipe =
            Recipe::new(effective.map(|(step, _)| step.clone()).collect()).unwrap_or_else(|_| recipe.clone());
        Ok(plan)
    }

    /// The plan with `sink` first, if that is clearly faster by a rough count. A precedent whose sums were
    /// innermost already is recorded without the step, and its register tile needs it elsewhere.
    pub fn mended(&self, plan: Plan) -> Plan {
        let has = |kind: StepKind| plan.recipe.steps().iter().any(|step| step.kind() == kind);
        if has(StepKind::Sink) || !has(StepKind::Jam) || !has(StepKind::Vectorize) {
            return plan;
        }
        let sunk = format!("sink; {}", plan.recipe).parse().ok().and_then(|recipe| self.plan(&recipe).ok());
        let is_faster =
            |sunk: &Plan| plan.rough_cycles.with(true) > CLEARLY_SLOWER * sunk.rough_cycles.with(true);
        sunk.filter(is_faster).unwrap_or(plan)
    }

    /// A simple recipe that is clearly faster by a rough count, if the plan misfires: it gives up vectors, say,
    /// or walks down columns.
    pub fn simpler_than(&self, plan: &Plan, threads: bool) -> Option<&Recipe> {
        let counts = self.simple().iter().map(|(recipe, cycles)| (recipe, cycles.with(threads)));
        let (recipe, cycles) = counts.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (plan.rough_cycles.with(threads) > CLEARLY_SLOWER * cycles).then_some(recipe)
    }

    /// Whether the host compiler's code is about as good, with no guard to pay for. Only a plan that keeps the
    /// order of the source's loops can be judged so: the rough count does not see caches.
    pub fn is_futile(&self, plan: &Plan, threads: bool) -> bool {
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

    fn rewrite(
        &self,
        slot: usize,
        from: &Form,
        step: fn(&mut Model) -> bool,
    ) -> Result<Option<&Form>, Refusal> {
        let form = self.rewritten[slot].get_or_init(|| {
            let mut model = from.model.clone();
            step(&mut model).then(|| Form::new(model)).transpose()
        });
        form.as_ref().map(Option::as_ref).map_err(Refusal::clone)
    }

    pub fn traits(&self) -> Traits {
        Traits::of(&self.plain.model, &self.plain.normal)
    }
}

impl Form {
    fn new(mut model: Model) -> Result<Form, Refusal> {
        model.dependences = dependences::compute(&model)?;
        Ok(Form { normal: normal::normal_form(&model), model, scheduled: OnceCell::new() })
    }

    fn scheduled(&self) -> Result<Vec<Tree>, Refusal> {
        self.scheduled.get_or_init(|| steps::schedule::schedule(&self.model)).clone()
    }
}
