//! The cost model's evidence: what searches have timed, with the counts of its terms.

use nestwise_optimizer::cost::{Observation, observe};
use nestwise_optimizer::{Recipes, Situation};
use nestwise_transforms::Recipe;

use crate::campaign::NestSearch;
use crate::codegen::on_all_cores;
use crate::progress::Progress;

/// Each trial has to be planned again, so a nest gives its best so many, and as many of the rest.
const SAMPLED_TRIALS: usize = 16;

/// For each search.
pub fn observations(searches: &[NestSearch]) -> Vec<Vec<Observation>> {
    let progress = Progress::steps("counting costs", searches.len());
    on_all_cores(searches.iter().collect(), |NestSearch { nest, explorer, .. }| {
        let ranking = explorer.ranking();
        let (best, rest) = ranking.split_at(ranking.len().min(SAMPLED_TRIALS));
        let sampled = best.iter().chain(rest.iter().step_by(rest.len().div_ceil(SAMPLED_TRIALS).max(1)));
        let trials: Vec<(Recipe, f64)> =
            sampled.map(|&(recipe, seconds)| (recipe.clone(), seconds)).collect();

        let (any, compiler) = (Recipe::default(), &nest.compiler);
        let situation = Situation {
            sizes: Some(&nest.frame),
            ..compiler.situation(compiler.generator.backend(), Recipes::Given(&any))
        };
        let observed =
            compiler.analysed(|analysed| Ok(observe(analysed, &situation, nest.original, &trials)));
        progress.step(observed.unwrap_or_default())
    })
}
