//! The end of a tuning: what an object is to run for each nest. Its finalists are timed afresh, in turns.

use nestwise_kb::{NestKey, Sizes, Timed, Tuning, Usage};
use nestwise_transforms::Recipe;

use crate::campaign::{Campaign, Limits, NestSearch};
use crate::codegen::Code;

/// The part of the budget that is kept for it.
const BUDGET_SHARE: f64 = 0.05;
const FINALISTS: usize = 3;
const TURNS: usize = 3;
/// Where one run takes longer, noise is small and repeats are dear.
const LONG_SECONDS: f64 = 0.1;
/// The speed-up from which a recipe is taken, where the object will check it and where it cannot.
const LEAST_CHECKED_GAIN: f64 = 1.05;
const LEAST_UNCHECKED_GAIN: f64 = 1.2;
/// The untuned recipe suits other sizes too, so another must be this much faster.
const LEAST_GAIN_OVER_UNTUNED: f64 = 1.08;

pub fn leaving_time(limits: Limits) -> Limits {
    Limits { budget: limits.budget.map(|budget| budget.mul_f64(1.0 - BUDGET_SHARE)), ..limits }
}

/// Of the nests that had a trial. `untuned` has the recipes that each of the first got without a tuning.
pub fn of(campaign: &Campaign, untuned: &[Vec<Recipe>]) -> Tuning {
    let usage = |(at, search): (usize, &NestSearch)| {
        let (site, nest) = (&search.nest.site, search.nest.site.nest.as_ref().ok()?);
        let timed = fastest(search, untuned.get(at).and_then(|recipes| recipes.first()))?;
        let sizes = vec![Sizes::new(nest, &search.nest.frame, 1.0)];
        Some((NestKey::new(nest, &site.file, &site.function), Usage { sizes, timed: Some(timed) }))
    };
    let searches = campaign.searches.iter().enumerate().filter(|(_, search)| search.explorer.trials() > 0);
    Tuning { warm: searches.filter_map(usage).collect(), ..Tuning::default() }
}

fn fastest(search: &NestSearch, untuned: Option<&Recipe>) -> Option<Timed> {
    let nest = &search.nest;
    let leaders = search.explorer.leaders(FINALISTS).into_iter().map(|recipe| (recipe, 1.0));
    let compiled = |(recipe, favour): (Recipe, f64)| {
        let (recipe, code) = nest.compiler.compile(&recipe, |_| true).ok()?;
        Some(((recipe, favour), code?))
    };
    let finalists = leaders.chain(untuned.map(|recipe| (recipe.clone(), LEAST_GAIN_OVER_UNTUNED)));
    let (finalists, codes): (Vec<(Recipe, f64)>, Vec<Code>) = finalists.filter_map(compiled).unzip();
    let mut least = vec![f64::INFINITY; codes.len()];
    for _ in 0..if search.best() < LONG_SECONDS { TURNS } else { 1 } {
        least
            .iter_mut()
            .zip(nest.time_evenly(&codes).ok()?)
            .for_each(|(least, seconds)| *least = least.min(seconds));
    }

    // Trials find their data in the cache. What the original loses in the program, a version would lose too.
    let gain = |seconds: f64| nest.in_program / (seconds + nest.in_program - nest.original);
    let least_gain = if nest.compiler.nest.has_licence() { LEAST_UNCHECKED_GAIN } else { LEAST_CHECKED_GAIN };
    let gains =
        finalists.into_iter().zip(least.into_iter().map(gain)).filter(|(_, gain)| *gain >= least_gain);
    Some(match gains.max_by(|((_, a), first), ((_, b), second)| (a * first).total_cmp(&(b * second))) {
        Some(((recipe, _), speed_up)) => Timed { recipe: Some(recipe), speed_up },
        None => Timed { recipe: None, speed_up: 1.0 },
    })
}
