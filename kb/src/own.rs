//! What a nest's own measurements say, which comes before any precedent.

use nestwise_features::Feature;
use nestwise_transforms::{NORMAL_FORM_VERSION, Recipe};

use crate::profile::Profile;
use crate::{Backend, Basis, Choice, Precedent, Query};

const MEASURED_CHOICES: usize = 4;
/// The original is kept once it has beaten this many recipes and lost to none.
const FAILURES_TO_GIVE_UP: usize = 2;

/// Puts the nest's measured best before the precedents, and takes out what it measured as slow.
/// `profiles` are those of the nest itself.
pub(crate) fn apply(profiles: &[Profile], query: &Query, mut precedents: Vec<Choice>) -> Vec<Choice> {
    let mut own: Vec<&Profile> = profiles.iter().filter(|profile| is_comparable(profile, query)).collect();
    own.sort_by_key(|profile| remoteness(profile, query));
    let Some(&closest) = own.first() else { return precedents };
    let slow: Vec<Recipe> = closest.speedups().filter(|trial| trial.1 < 1.0).map(|trial| trial.0).collect();
    let never_gained = slow.len() == closest.rates.len();
    // A precedent is recorded without its steps that do nothing here, so it may come back longer.
    let is_slow = |recipe: &Recipe| {
        slow.iter().any(|slow| if never_gained { is_within(slow, recipe) } else { slow == recipe })
    };
    precedents.retain(|choice| !choice.recipe.as_ref().is_some_and(is_slow));
    if never_gained && (slow.len() >= FAILURES_TO_GIVE_UP || precedents.is_empty()) {
        precedents.insert(0, measured(closest, None, closest.original));
        return precedents;
    }
    let winners = |profile: &Profile| -> Vec<Choice> {
        let faster = profile
            .rates
            .iter()
            .take_while(|trial| profile.original.is_none_or(|original| trial.1 <= original));
        let recipes = faster.filter_map(|(text, rate)| Some((text.parse().ok()?, *rate)));
        let recipes = recipes.filter(|(recipe, _)| !slow.contains(recipe)).take(MEASURED_CHOICES);
        recipes.map(|(recipe, rate)| measured(profile, Some(recipe), Some(rate))).collect()
    };
    // A lone recipe ranks nothing: it may have been forced by `--recipe`, and must not stick.
    let mut choices =
        own.iter().find(|profile| profile.rates.len() > 1).map_or(Vec::new(), |profile| winners(profile));
    for lone in if closest.rates.len() == 1 { winners(closest) } else { Vec::new() } {
        match precedents.iter_mut().find(|choice| choice.recipe == lone.recipe) {
            Some(same) if lone.speedup.is_some() => *same = lone,
            Some(_) => {}
            None => precedents.push(lone),
        }
    }
    choices.extend(precedents);
    choices
}

fn is_comparable(profile: &Profile, query: &Query) -> bool {
    let there = &profile.conditions;
    let both = |feature| query.features.get(feature).zip(profile.subject.features.get(feature));
    // The corpus tries all sorts of sizes, so it says nothing of those that a user's program has.
    let has_telling_sizes = query.features.get(Feature::Size).is_some() || !profile.is_exercise;
    query.machine.as_ref().is_none_or(|here| *here == there.machine)
        && (there.normal_form_version, there.code_version) == (NORMAL_FORM_VERSION, query.code_version)
        && (there.backend == Backend::Cranelift) == (query.backend == Backend::Cranelift)
        && has_telling_sizes
        && both(Feature::Size).is_none_or(|(here, there)| here.abs_diff(there) <= 1)
        && both(Feature::ShortSizes).is_none_or(|(here, there)| here == there)
}

/// Without a size, the largest that was measured counts, as that is where the time goes.
fn remoteness(profile: &Profile, query: &Query) -> impl Ord + use<> {
    let size = profile.subject.features.get(Feature::Size).unwrap_or(0);
    let threads = profile.conditions.threads;
    let wanted = query.features.get(Feature::Size).unwrap_or(u8::MAX);
    ((threads > 1) != (query.threads > 1), wanted.abs_diff(size), threads.abs_diff(query.threads))
}

fn is_within(part: &Recipe, whole: &Recipe) -> bool {
    let mut steps = whole.steps().iter();
    part.steps().iter().all(|step| steps.any(|other| other == step))
}

fn measured(profile: &Profile, recipe: Option<Recipe>, rate: Option<f64>) -> Choice {
    let speedup = profile.original.zip(rate).map(|(original, rate)| original / rate);
    let precedents = vec![Precedent { program: profile.subject.name(), similarity: 1.0, speedup }];
    let timed_with = Some(profile.subject.features);
    Choice { basis: Basis::Measured, speedup, timed_with, precedents, ..Choice::guess(recipe) }
}
