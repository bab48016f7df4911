//! A nest analysed once, from which any number of recipes are planned.

use std::cell::OnceCell;

use nestwise_ir::{Guard, Nest};

use crate::isl::Parameters;
use crate::legality::Legal;
use crate::model::Model;
use crate::plan::{Block, scratch};
use crate::tree::Tree;
use crate::{
    Plan, Recipe, Refusal, StepKind, Traits, canonical, coincide, dependences, forward, guard, normal,
    privatize, steps,
};

pub struct Analysis {
    guard: Guard,
    touched: Option<Vec<Block>>,
    plain: Form,
    /// After the steps that change statements: `store`, `split`, and both. `None` if they change nothing.
    rewritten: [OnceCell<Result<Option<Form>, Refusal>>; 3],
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
    fn of(nest: &Nest, has_original: bool) -> Result<Analysis, Refusal> {
        nest.verify().map_err(|error| Refusal::Internal(error.to_string()))?;
        let parameters = Parameters::of(nest);
        let (guard, context) = guard::derive(nest, &parameters, has_original)?;
        let in_place = coincide::candidates(&Model::new(nest, parameters.clone(), context.clone()));
        let equivalent = canonical::equivalent(nest, &parameters, &context);
        let mut model = Model { in_place, ..Model::new(&equivalent, parameters, context) };
        privatize::privatize(&mut model)?;
        forward::forward_loads(&mut model);
        let touched = has_original.then(|| scratch::touched(nest, &guard));
        Ok(Analysis { guard, touched, plain: Form::new(model)?, rewritten: Default::default() })
    }

    /// What every plan's guard includes.
    pub fn guard(&self) -> Guard {
        self.guard.clone()
    }

    /// `store`, `split` and `schedule` take effect first and `pack` and `prefetch` last, wherever they are written.
    #[tracing::instrument(name = "plan", skip_all, fields(%recipe))]
    pub fn plan(&self, recipe: &Recipe) -> Result<Plan, Refusal> {
        let asks = |kind: StepKind| recipe.has(kind);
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
        plan.prefetches = asks(StepKind::Prefetch) && plan.has_rows_to_prefetch();
        let effective = recipe.steps().iter().zip(fired).filter(|(step, fired)| match step.kind() {
            StepKind::Store => stored.is_some(),
            StepKind::Split => split.is_some(),
            StepKind::Schedule => rescheduled,
            StepKind::Pack => packed,
            StepKind::Prefetch => plan.prefetches,
            _ => *fired,
        });
        plan.touched.clone_from(&self.touched);
        plan.recipe =
            Recipe::new(effective.map(|(step, _)| step.clone()).collect()).unwrap_or_else(|_| recipe.clone());
        Ok(plan)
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
