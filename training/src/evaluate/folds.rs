//! What each method advises for a nest when it knows only the nests outside its fold.

use std::collections::{BTreeMap, BTreeSet};

use nestwise_kb::{Instance, Knowledge, Origin, Strategy, Weights};
use nestwise_optimizer::cost::{CostModel, Observation};
use nestwise_optimizer::{self as optimizer, Recipes, Situation};
use nestwise_transforms::Recipe;

use crate::campaign::NestSearch;
use crate::codegen::on_all_cores;
use crate::costs::observations;
use crate::nests::HotNest;
use crate::programs::Program;
use crate::progress::Progress;

/// Each nest nominates this many of its best recipes, each of another area, to be the fixed one.
const NOMINATIONS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omitted {
    Kernel,
    Family,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    Iblo,
    Learned,
    Random,
    Fixed,
}

/// For each draw, recipes of which the first legal one counts. If none is, the original does.
pub type Advice = BTreeMap<(Omitted, Method), Vec<Vec<Recipe>>>;

impl Omitted {
    pub const ALL: [Omitted; 2] = [Omitted::Kernel, Omitted::Family];

    /// Programs of one group are left out together. A program without a family is its own.
    pub fn group(self, program: &Program) -> &str {
        if self == Omitted::Kernel || program.family.is_empty() { &program.name } else { &program.family }
    }
}

impl Method {
    pub const ALL: [Method; 4] = [Method::Iblo, Method::Learned, Method::Random, Method::Fixed];

    pub fn name(self) -> &'static str {
        ["iblo", "learned", "random", "fixed"][self as usize]
    }
}

/// For each search, its [`Advice`] and the cost model's errors on it.
pub fn advise(searches: &[NestSearch], stored: &[Instance], seeds: &[u64]) -> (Vec<Advice>, Vec<Vec<f64>>) {
    let (evidence, observations) = (Evidence::new(searches, stored), observations(searches));
    let groups = |omitted: Omitted| {
        let groups: BTreeSet<&str> =
            searches.iter().map(|search| omitted.group(&search.nest.program)).collect();
        groups.into_iter().map(move |group| (omitted, group))
    };
    let folds: Vec<(Omitted, &str)> = Omitted::ALL.into_iter().flat_map(groups).collect();
    let progress = Progress::steps("fitting folds", folds.len() + groups(Omitted::Family).count());

    // Fitting is slow, so a kernel's fold takes the weights and costs that were fitted without its whole family.
    let weights = on_all_cores(groups(Omitted::Family).collect(), |(omitted, family)| {
        let known = evidence.split(omitted, family).1;
        let observed: Vec<&[Observation]> = known.iter().map(|&at| &observations[at][..]).collect();
        let mut weights = Weights::fit(evidence.instances(&known));
        weights.coefficients = CostModel::first_guess().fitted(&observed).coefficients();
        progress.step((family, weights))
    });
    let weights: BTreeMap<&str, Weights> = weights.into_iter().collect();

    let advised = on_all_cores(folds, |(omitted, group)| {
        let (held_out, known) = evidence.split(omitted, group);
        let weights = weights[Omitted::Family.group(&searches[held_out[0]].nest.program)].clone();
        let knowledge = Knowledge::from_instances(evidence.instances(&known), weights);
        let fixed = evidence.best_fixed(&known);
        let advice_for = |at: usize| {
            let ask = |strategy, &seed| {
                let choices = knowledge.candidates(&searches[at].nest.query(), strategy, seed);
                choices.into_iter().map_while(|choice| choice.recipe).collect()
            };
            let draws = Method::ALL.map(|method| match method {
                Method::Iblo => seeds.iter().map(|seed| ask(Strategy::Iblo, seed)).collect(),
                Method::Learned => vec![decided(&searches[at].nest, &knowledge).into_iter().collect()],
                Method::Random => seeds.iter().map(|seed| ask(Strategy::Random, seed)).collect(),
                Method::Fixed => vec![fixed.into_iter().cloned().collect()],
            });
            (at, Method::ALL.map(|method| (omitted, method)).into_iter().zip(draws))
        };
        progress.step(held_out.into_iter().map(advice_for).collect::<Vec<_>>())
    });
    let mut advice = vec![Advice::new(); searches.len()];
    advised.into_iter().flatten().for_each(|(at, part)| advice[at].extend(part));
    let errors = |(search, observed): (&NestSearch, &Vec<Observation>)| {
        let model =
            CostModel::first_guess().with(&weights[Omitted::Family.group(&search.nest.program)].coefficients);
        observed.iter().map(|observation| model.error(observation)).collect()
    };
    (advice, searches.iter().zip(&observations).map(errors).collect())
}

/// What the optimizer makes of this knowledge.
fn decided(nest: &HotNest, knowledge: &Knowledge) -> Option<Recipe> {
    let (compiler, recipes) =
        (&nest.compiler, Recipes::Advised(optimizer::Advice::learned(&knowledge, false)));
    let situation =
        Situation { sizes: Some(&nest.frame), ..compiler.situation(compiler.generator.backend(), recipes) };
    compiler.optimize(&situation).ok().map(|how| how.recipe)
}

/// What the searches measured, by search.
struct Evidence<'a> {
    searches: &'a [NestSearch],
    instances: Vec<Vec<&'a Instance>>,
    nominees: Vec<Nominee>,
}

/// A recipe that may be the fixed one.
struct Nominee {
    recipe: Recipe,
    /// The search among whose best it is, or `None` for a starting point.
    by: Option<usize>,
    /// The logarithm of its speed-up on each search.
    gains: Vec<f64>,
}

impl<'a> Evidence<'a> {
    fn new(searches: &'a [NestSearch], stored: &'a [Instance]) -> Evidence<'a> {
        let instances_of = |NestSearch { nest, .. }: &NestSearch| {
            let is_original = |instance: &Instance| {
                instance.recipe.is_none()
                    && instance.origin != Origin::Run
                    && instance.subject.nest == nest.subject.nest
            };
            stored.iter().filter(|instance| is_original(instance) || nest.is_measured_by(instance)).collect()
        };
        let leaders = searches.iter().enumerate().flat_map(|(at, search)| {
            search.explorer.leaders(NOMINATIONS).into_iter().map(move |recipe| (Some(at), recipe))
        });
        let nominated = Recipe::starting_points().into_iter().map(|recipe| (None, recipe)).chain(leaders);
        let rankings: Vec<_> =
            searches.iter().map(|search| (search.nest.original, search.explorer.ranking())).collect();
        let nominees = on_all_cores(nominated.collect(), |(by, recipe)| {
            let gains = rankings.iter().map(|(original, trials)| {
                time_of(&recipe, trials).map_or(0.0, |time| (original / time).ln())
            });
            Nominee { gains: gains.collect(), recipe, by }
        });
        Evidence { searches, instances: searches.iter().map(instances_of).collect(), nominees }
    }

    /// The searches of a group, and those that may be known: all others but twins of its nests.
    fn split(&self, omitted: Omitted, group: &str) -> (Vec<usize>, Vec<usize>) {
        let nest = |at: usize| &self.searches[at].nest;
        let (held_out, mut known): (Vec<usize>, Vec<usize>) =
            (0..self.searches.len()).partition(|&at| omitted.group(&nest(at).program) == group);
        known.retain(|&at| held_out.iter().all(|&out| nest(out).subject.nest != nest(at).subject.nest));
        (held_out, known)
    }

    fn instances(&self, known: &[usize]) -> impl Iterator<Item = &'a Instance> {
        known.iter().flat_map(|&at| self.instances[at].iter().copied())
    }

    /// The recipe with the greatest geometric mean speed-up on the known nests.
    fn best_fixed(&self, known: &[usize]) -> Option<&Recipe> {
        let eligible = self.nominees.iter().filter(|nominee| nominee.by.is_none_or(|by| known.contains(&by)));
        let scored =
            eligible.map(|nominee| (known.iter().map(|&at| nominee.gains[at]).sum::<f64>(), &nominee.recipe));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, recipe)| recipe)
    }
}

/// Trials are stored without their steps that did nothing, so the longest part of `recipe` stands for it.
fn time_of(recipe: &Recipe, trials: &[(&Recipe, f64)]) -> Option<f64> {
    let is_part = |(trial, _): &&(&Recipe, f64)| {
        let mut steps = recipe.steps().iter();
        trial.steps().iter().all(|step| steps.any(|other| other == step))
    };
    trials.iter().filter(is_part).max_by_key(|(trial, _)| trial.steps().len()).map(|trial| trial.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipe_takes_the_time_of_its_longest_stored_part() {
        let recipe = |text: &str| text.parse::<Recipe>().unwrap();
        let stored = ["unroll(4); parallelize", "parallelize", "unroll(2); parallelize"].map(recipe);
        let trials: Vec<(&Recipe, f64)> = stored.iter().zip([1.0, 2.0, 3.0]).collect();
        assert_eq!(time_of(&recipe("sink; unroll(2); pack; parallelize"), &trials), Some(3.0));
        assert_eq!(time_of(&recipe("unroll(8); parallelize"), &trials), Some(2.0));
        assert_eq!(time_of(&recipe("unroll(2)"), &trials), None);
    }
}
