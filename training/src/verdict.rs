//! The end of a tuning: what an object is to run for each nest. Its finalists are timed afresh, in turns.

use nestwise_kb::{NestKey, Sizes, Timed, Tuning, Usage};
use nestwise_transforms::Recipe;

use crate::campaign::{Campaign, Limits, NestSearch};
use crate::codegen::Code;
use crate::station::{Caches, LikeEntries};

/// The part of the budget that is kept for it.
const BUDGET_SHARE: f64 = 0.05;
const FINALISTS: usize = 3;
const TURNS: usize = 3;
/// Where one run takes longer, noise is small and repeats are dear.
const LONG_SECONDS: f64 = 0.1;
const LONGEST_COLD_SECONDS: f64 = 10.0 * LONG_SECONDS;
/// The speed-up from which a recipe is taken, where the object will check it and where it cannot.
const LEAST_CHECKED_GAIN: f64 = 1.05;
const LEAST_UNCHECKED_GAIN: f64 = 1.2;
/// The untuned recipe suits other sizes too, so another must be this much faster.
const LEAST_GAIN_OVER_UNTUNED: f64 = 1.08;
/// An original that loses less than this part of its time to cold caches does not show how cold they are.
const LEAST_TELLING_PENALTY: f64 = 0.5;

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
    let gains = gains_in_program(search, &codes)?;

    let least_gain = if nest.compiler.nest.has_licence() { LEAST_UNCHECKED_GAIN } else { LEAST_CHECKED_GAIN };
    let gains = finalists.into_iter().zip(gains).filter(|(_, gain)| *gain >= least_gain);
    Some(match gains.max_by(|((_, a), first), ((_, b), second)| (a * first).total_cmp(&(b * second))) {
        Some(((recipe, _), speed_up)) => Timed { recipe: Some(recipe), speed_up },
        None => Timed { recipe: None, speed_up: 1.0 },
    })
}

fn gains_in_program(search: &NestSearch, codes: &[Code]) -> Option<Vec<f64>> {
    let (nest, is_long) = (&search.nest, search.best() >= LONG_SECONDS);
    let least_times = |caches| {
        let mut least = vec![f64::INFINITY; codes.len()];
        for _ in 0..if is_long { 1 } else { TURNS } {
            let times = nest.time_evenly(codes, caches).ok()?;
            least.iter_mut().zip(times).for_each(|(least, seconds)| *least = least.min(seconds));
        }
        Some(least)
    };
    let warm = least_times(Caches::Warm)?;
    let original_in = |caches| nest.station.time_prepared_original(LONGEST_COLD_SECONDS, caches).ok();
    let penalty = || Some(original_in(Caches::Cold)? - original_in(Caches::Warm)?);
    let penalty = (nest.original < LONG_SECONDS).then(penalty).flatten().unwrap_or(0.0);
    let setting = Setting::new(nest.original, penalty, nest.in_program, !nest.compiler.nest.has_licence());
    let cold = if setting.coldness > 0.0 { least_times(Caches::Cold)? } else { warm.clone() };
    tracing::info!("{nest}: {setting:?}; finalists warm {warm:?}, cold {cold:?}");
    Some(
        warm.into_iter()
            .zip(cold)
            .map(|(warm, cold)| setting.original / setting.seconds(warm, cold))
            .collect(),
    )
}

/// How the program's own entries differ from trials, which find their data in the cache.
#[derive(Debug)]
struct Setting {
    /// The original's seconds there.
    original: f64,
    /// From 0 to 1: the part of the data that comes from memory. A recipe that wins in the cache may lose on that.
    coldness: f64,
    /// What even the quickest entry loses besides, as to fresh pages. Any version would lose it too.
    other_loss: f64,
}

impl Setting {
    /// From the original's seconds in a trial, and what cold caches add to them. A version that the object will
    /// check gets the benefit of the doubt.
    fn new(warm: f64, penalty: f64, in_program: LikeEntries, is_checked: bool) -> Setting {
        let to_memory = (in_program.mean - warm).min(penalty).max(0.0);
        let other_loss = (in_program.least - warm - to_memory).max(0.0);
        let all_cold = if is_checked { penalty.max(LEAST_TELLING_PENALTY * warm) } else { penalty };
        let coldness = if to_memory > 0.0 { to_memory / all_cold } else { 0.0 };
        Setting { original: warm + to_memory + other_loss, coldness, other_loss }
    }

    fn seconds(&self, warm: f64, cold: f64) -> f64 {
        warm + self.coldness * (cold - warm).max(0.0) + self.other_loss
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a version that takes 1 warm and 8 cold, over an original that takes 4 and 6.
    fn gain(least: f64, mean: f64) -> f64 {
        let setting = Setting::new(4.0, 2.0, LikeEntries { least, mean }, true);
        setting.original / setting.seconds(1.0, 8.0)
    }

    #[test]
    fn a_version_is_judged_in_the_caches_that_the_program_has() {
        assert_eq!(gain(4.0, 4.0), 4.0);
        assert_eq!(gain(4.0, 5.0), 5.0 / 4.5);
        assert_eq!(gain(5.0, 7.0), 0.75);
    }

    #[test]
    fn an_original_that_hides_memory_rules_out_only_an_unchecked_version() {
        let seconds = |is_checked| {
            Setting::new(4.0, 0.5, LikeEntries { least: 4.0, mean: 4.5 }, is_checked).seconds(1.0, 9.0)
        };
        assert_eq!((seconds(true), seconds(false)), (3.0, 9.0));
    }

    #[test]
    fn what_memory_does_not_explain_is_lost_by_both() {
        assert_eq!(gain(16.0, 16.0), 16.0 / 18.0);
    }
}
