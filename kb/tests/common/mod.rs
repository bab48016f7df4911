//! Made-up nests and outcomes.
#![allow(dead_code, reason = "each test program uses a part")]

use nestwise_features::{Feature, Features};
use nestwise_kb::{Backend, Conditions, Instance, Knowledge, Origin, Query, Strategy, Subject, Weights};
use nestwise_transforms::Recipe;

pub const CODE_VERSION: u32 = 1;
pub const WORK: f64 = 1e8;
pub const ORIGINAL: &str = "original";

/// Has every feature at its lowest but those named, which are at their highest.
pub fn nest(hash: u128, raised: &[Feature]) -> Subject {
    let features = Feature::ALL.iter().fold(Features::default(), |features, &feature| {
        features.with(feature, if raised.contains(&feature) { u64::MAX } else { 0 })
    });
    Subject {
        nest: hash,
        features: features.with_work(WORK),
        program: format!("program{hash}"),
        ..Subject::default()
    }
}

pub fn outcome(subject: &Subject, recipe: &str, seconds: f64) -> Instance {
    let recipe: Option<Recipe> = (recipe != ORIGINAL).then(|| recipe.parse().unwrap());
    let backend = if recipe.is_some() { Backend::Wide } else { Backend::Host };
    Instance::new(subject, &Conditions::here(2, backend, CODE_VERSION), Origin::Train, recipe, seconds, WORK)
}

/// The original takes a second, these recipes have these speed-ups, and 36 others have `rest`.
pub fn trained(subject: &Subject, speedups: &[(&str, f64)], rest: f64) -> Vec<Instance> {
    let mut instances = vec![outcome(subject, ORIGINAL, 1.0)];
    instances.extend(speedups.iter().map(|(recipe, speedup)| outcome(subject, recipe, 1.0 / speedup)));
    for first in
        ["reverse(outer)", "reverse(inner); reorder", "distribute", "fuse(1)", "fuse(2); reorder", "sink"]
    {
        for second in
            ["normal", "unroll(2)", "unroll(4)", "unroll(8)", "shift(inner, 1)", "shift(inner, 2); unroll(2)"]
        {
            instances.push(outcome(subject, &format!("{first}; {second}"), 1.0 / rest));
        }
    }
    instances
}

pub fn query(subject: &Subject) -> Query {
    Query::new(subject.nest, subject.features, 2, CODE_VERSION)
}

pub fn knowing(instances: &[Instance]) -> Knowledge {
    Knowledge::from_instances(instances, Weights::default())
}

pub fn ranked(knowledge: &Knowledge, query: &Query, strategy: Strategy, seed: u64) -> Vec<String> {
    let choices = knowledge.candidates(query, strategy, seed).into_iter();
    choices.map(|choice| choice.recipe.map_or(ORIGINAL.into(), String::from)).collect()
}

/// The first choice of `learned`.
pub fn chosen(knowledge: &Knowledge, subject: &Subject) -> String {
    ranked(knowledge, &query(subject), Strategy::Learned, 0).remove(0)
}
