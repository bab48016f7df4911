//! Fitting the coefficients to measured times.
//!
//! An error is the logarithm of the predicted time over the measured one. Choices depend on the ratios within one nest,
//! so the errors' distance from their nest's mean counts most. Large errors count linearly, since some are noise.
//! The logarithms of the coefficients descend by resilient propagation, with a weak pull back to where they began.

use nestwise_features::demand::{Counts, Data, Sketch, Term, Workload};
use nestwise_transforms::Recipe;

use super::CostModel;
use crate::{AnalysedNest, Situation};

const ROUNDS: usize = 60;
const OUTLYING_ERROR: f64 = 0.4;
/// The weights of a nest's mean error and of the pull, where the spread of a nest's errors has 1.
const MEAN_WEIGHT: f64 = 0.3;
const PULL: f64 = 0.05;
/// The original's part of a nest's weight.
const ORIGINAL_WEIGHT: f64 = 0.25;

/// One measured time.
pub struct Observation {
    pub parts: Vec<Counts>,
    pub seconds: f64,
    /// Those of a nest add up to 1.
    weight: f64,
}

/// The original's and then the recipes' that can be planned, at the situation's sizes. The nearer a recipe is to the
/// best, the more it counts.
pub fn observe(
    nest: &AnalysedNest,
    situation: &Situation,
    original: f64,
    trials: &[(Recipe, f64)],
) -> Vec<Observation> {
    let (Some(frame), Ok(analysis)) = (situation.sizes, nest.analysis()) else { return Vec::new() };
    let workload = |data| Workload { frame, is_rough: false, threads: situation.threads(), data };
    let as_written = Sketch::of_original(nest, situation.baseline.host, situation.baseline.is_threaded);
    let error = |data| (CostModel::built_in().predict(&as_written, &workload(data)) / original).ln().abs();
    let workload =
        workload(if error(Data::SPARSE) < error(Data::DENSE) { Data::SPARSE } else { Data::DENSE });

    let best = trials.iter().map(|trial| trial.1).fold(original, f64::min);
    let observed = |(recipe, seconds): &(Recipe, f64)| {
        let parts = situation.sketch(&analysis.plan(recipe).ok()?).count(&workload)?;
        Some(Observation { parts, seconds: *seconds, weight: (best / seconds).sqrt() })
    };
    let mut observations: Vec<Observation> = trials.iter().filter_map(observed).collect();
    let total: f64 = observations.iter().map(|observation| observation.weight).sum();
    observations.iter_mut().for_each(|observation| observation.weight *= (1.0 - ORIGINAL_WEIGHT) / total);
    let Some(parts) = as_written.count(&workload).filter(|_| total > 0.0) else { return Vec::new() };
    observations.insert(0, Observation { parts, seconds: original, weight: ORIGINAL_WEIGHT });
    observations
}

impl CostModel {
    /// Starts from these coefficients. Each slice is of one nest.
    pub fn fitted(&self, nests: &[&[Observation]]) -> CostModel {
        let mut model = self.clone();
        let (mut steps, mut last_slopes) = ([0.1_f64; Term::COUNT], [0.0; Term::COUNT]);
        for _ in 0..ROUNDS {
            let mut slopes = std::array::from_fn(|at| PULL * (model.seconds[at] / self.seconds[at]).ln());
            nests.iter().for_each(|nest| model.add_slopes(nest, &mut slopes));
            for (at, slope) in slopes.iter().enumerate().filter(|(_, slope)| **slope != 0.0) {
                steps[at] = (steps[at] * if slope * last_slopes[at] < 0.0 { 0.5 } else { 1.2 }).min(0.5);
                model.seconds[at] *= (-slope.signum() * steps[at]).exp();
            }
            last_slopes = slopes;
        }
        model
    }

    pub fn error(&self, observation: &Observation) -> f64 {
        (self.shares(&observation.parts).iter().sum::<f64>() / observation.seconds).ln()
    }

    /// An error grows with the logarithm of a coefficient by its term's part of the prediction.
    fn add_slopes(&self, nest: &[Observation], slopes: &mut [f64; Term::COUNT]) {
        let judged = |observation: &Observation| {
            let shares = self.shares(&observation.parts);
            let predicted: f64 = shares.iter().sum();
            (
                observation.weight,
                (predicted / observation.seconds).ln(),
                shares.map(|share| share / predicted),
            )
        };
        let judged: Vec<_> = nest.iter().map(judged).filter(|(_, error, _)| error.is_finite()).collect();
        let bounded = |error: f64| error.clamp(-OUTLYING_ERROR, OUTLYING_ERROR);
        let mean: f64 = judged.iter().map(|(weight, error, _)| weight * error).sum();
        let mean_pull: f64 = judged.iter().map(|(weight, error, _)| weight * bounded(error - mean)).sum();
        for (weight, error, parts) in &judged {
            let pull = weight * (bounded(error - mean) - mean_pull + MEAN_WEIGHT * bounded(mean));
            slopes.iter_mut().zip(parts).for_each(|(slope, part)| *slope += pull * part);
        }
    }
}
