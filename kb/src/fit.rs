//! Fitting the weights of `learned` by cross-validation.
//!
//! Each well-explored nest in turn gets a recipe from the nests of the other families, and is
//! charged that recipe's loss among its own trials. Coordinate descent halves, doubles or quadruples
//! one weight at a time. With few nests chance gains are common, so a change must help several.

use std::collections::HashMap;

use nestwise_features::Feature;

use crate::learned::{estimate, neighbours, score};
use crate::profile::{Profile, Trial};
use crate::{Archive, Instance, Query, Weights};

const PASSES: usize = 2;
/// In the sum of losses, after leaving out the nest that gains most.
const LEAST_IMPROVEMENT: f32 = 0.15;
/// More are thinned evenly, since the time grows with their square.
const MOST_NESTS: usize = 200;

struct Folds<'a> {
    profiles: Vec<&'a Profile>,
    estimates: HashMap<(u64, *const Profile), f32>,
}

impl Weights {
    /// Starts from the default weights, and stays there where the instances say little.
    pub fn fit<'a>(instances: impl IntoIterator<Item = &'a Instance>) -> Weights {
        let all = Profile::all(&[Archive::of(instances)]);
        let explored: Vec<&Profile> = all.iter().filter(|profile| profile.is_explored()).collect();
        let profiles = explored.iter().copied().step_by(explored.len().div_ceil(MOST_NESTS).max(1)).collect();
        let mut folds = Folds { profiles, estimates: HashMap::new() };
        let mut weights = Weights::default();
        let mut losses = folds.losses(&weights);
        for _ in 0..PASSES {
            let before = weights.clone();
            for &feature in Feature::ALL {
                let weight = weights.get(feature);
                let raised = |factor: u8| weight.max(4).saturating_mul(factor);
                for changed in [raised(2), weight / 2, raised(4)] {
                    let trial = weights.clone().with(feature, changed);
                    let trial_losses = folds.losses(&trial);
                    if improvement(&losses, &trial_losses) > LEAST_IMPROVEMENT {
                        (weights, losses) = (trial, trial_losses);
                        break;
                    }
                }
            }
            if weights == before {
                break;
            }
        }
        weights
    }
}

fn improvement(before: &[f32], after: &[f32]) -> f32 {
    let gains = || before.iter().zip(after).map(|(before, after)| before - after);
    gains().sum::<f32>() - gains().fold(0.0, f32::max)
}

impl Folds<'_> {
    fn losses(&mut self, weights: &Weights) -> Vec<f32> {
        let estimates = &mut self.estimates;
        let mut cached = |trial: &Trial, profile: &Profile| {
            *estimates.entry((trial.key, profile)).or_insert_with(|| estimate(trial, profile.ranking()))
        };
        let loss = |held_out: &&Profile| {
            let (subject, conditions) = (&held_out.subject, &held_out.conditions);
            let query = Query {
                nest: subject.nest,
                features: subject.features,
                threads: conditions.threads,
                backend: conditions.backend,
                machine: Some(conditions.machine.clone()),
                code_version: conditions.code_version,
            };
            let others = self.profiles.iter().copied().filter(|other| {
                other.subject.nest != subject.nest
                    && (subject.family.is_empty() || other.subject.family != subject.family)
            });
            let neighbours = neighbours(others, &weights.known_in(&subject.features), &query);
            let scored = score(&neighbours, &subject.features, &mut cached);
            match scored.first() {
                Some(chosen) => cached(chosen.trial, held_out),
                None => held_out.ranking().original_loss.unwrap_or(0.0),
            }
        };
        self.profiles.iter().map(loss).collect()
    }
}
