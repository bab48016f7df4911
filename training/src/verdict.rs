//! The end of a tuning: each nest's finalists are timed as an object will have them, through the host compiler.

use nestwise_compiler::Backend;
use nestwise_kb::{NestKey, Sizes, Timed, Tuning, Usage};
use nestwise_transforms::Recipe;

use crate::campaign::{Campaign, Limits, NestSearch};
use crate::codegen::{Code, NestCompiler, on_all_cores};
use crate::progress::Progress;

/// The part of the budget that is kept for it.
const BUDGET_SHARE: f64 = 0.15;
const FINALISTS: usize = 2;
/// The speed-up from which a recipe is taken, where the object will check it and where it cannot.
const LEAST_CHECKED_GAIN: f64 = 1.05;
const LEAST_UNCHECKED_GAIN: f64 = 1.15;

pub fn leaving_time(limits: Limits) -> Limits {
    Limits { budget: limits.budget.map(|budget| budget.mul_f64(1.0 - BUDGET_SHARE)), ..limits }
}

/// Of the nests that had a trial. `untuned` has recipes for each of the first, which join its finalists.
pub fn of(campaign: &Campaign, untuned: &[Vec<Recipe>]) -> Tuning {
    let searches = || campaign.searches.iter().enumerate().filter(|(_, search)| search.explorer.trials() > 0);
    let mut jobs: Vec<(usize, Recipe)> = Vec::new();
    for (at, search) in searches().filter(|(_, search)| search.best() < search.nest.original) {
        let own = untuned.get(at).and_then(|recipes| recipes.first()).cloned();
        let finalists = search.explorer.leaders(FINALISTS).into_iter().chain(own);
        finalists
            .for_each(|recipe| jobs.extend((!jobs.contains(&(at, recipe.clone()))).then_some((at, recipe))));
    }
    let progress = Progress::steps("confirming", jobs.len());
    let compiled = on_all_cores(jobs, |(at, recipe)| {
        let compiler =
            NestCompiler { generator: Backend::C.into(), ..campaign.searches[at].nest.compiler.clone() };
        let (recipe, code) = progress.step(compiler.compile(&recipe, |_| true)).ok()?;
        Some((at, recipe, code?))
    });
    let usage = |(at, search): (usize, &NestSearch)| {
        let own = compiled.iter().flatten().filter(|finalist| finalist.0 == at);
        let (site, nest) = (&search.nest.site, search.nest.site.nest.as_ref().ok()?);
        let timed = fastest(search, own.map(|(_, recipe, code)| (recipe.clone(), code.clone())).unzip())?;
        let sizes = vec![Sizes::new(nest, &search.nest.frame, 1.0)];
        Some((NestKey::new(nest, &site.file, &site.function), Usage { sizes, timed: Some(timed) }))
    };
    Tuning { warm: searches().filter_map(usage).collect(), ..Tuning::default() }
}

fn fastest(search: &NestSearch, (recipes, codes): (Vec<Recipe>, Vec<Code>)) -> Option<Timed> {
    let nest = &search.nest;
    let gains = nest.time_evenly(&codes).ok()?.into_iter().map(|seconds| nest.original / seconds);
    let least = if nest.compiler.nest.has_licence() { LEAST_UNCHECKED_GAIN } else { LEAST_CHECKED_GAIN };
    let best =
        recipes.into_iter().zip(gains).filter(|(_, gain)| *gain >= least).max_by(|a, b| a.1.total_cmp(&b.1));
    Some(best.map_or(Timed { recipe: None, speed_up: 1.0 }, |(recipe, speed_up)| Timed {
        recipe: Some(recipe),
        speed_up,
    }))
}
