//! How much each feature counts in the distance between two nests.

use std::collections::BTreeMap;

use nestwise_features::{Feature, Features};
use serde::{Deserialize, Serialize};

use crate::Coefficients;

const COEFFICIENT_PREFIX: &str = "cost of ";
/// A feature's weight is charged once for each bucket of difference, up to this many.
const MOST_BUCKETS: u8 = 2;

/// For the strategy `learned`. Stored by name; a missing name has its default weight.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, u8>", into = "BTreeMap<String, u8>")]
pub struct Weights {
    features: [u8; Feature::COUNT],
    /// They travel in the same map. Empty stands for the built-in ones.
    pub coefficients: Coefficients,
}

impl Default for Weights {
    /// What decides which recipes work weighs most; what only describes the text weighs least.
    fn default() -> Weights {
        use Feature::*;
        Weights::of_features(std::array::from_fn(|at| match Feature::ALL[at] {
            TimeLoop => 28,
            LaneVectorizes => 24,
            OperandReuse | Pivots | Splittable => 18,
            SumLoops | OuterParallel | InPlace => 14,
            ReuseDepth => 12,
            Triangular | Indirect => 10,
            ShortSizes => 16,
            ParallelLoops | Depth | Stencil => 6,
            Rank | StridedAccesses | Calls | ShortLoop => 5,
            UniformDependences | ReorderableSum | ScalarSum | Reuse | Divides => 4,
            InnerLoopSize | Conditional | LinearAccess | Footprint => 3,
            Parts | ElementBytes | Floating | Size | Trips => 2,
            References | Arrays | Perfect | UnitSteps | AbnormalExit | Operations | Statements
            | FloatMode => 1,
        }))
    }
}

impl Weights {
    fn of_features(features: [u8; Feature::COUNT]) -> Weights {
        Weights { features, coefficients: Coefficients::default() }
    }

    pub fn get(&self, feature: Feature) -> u8 {
        self.features[feature as usize]
    }

    #[must_use]
    pub fn with(mut self, feature: Feature, weight: u8) -> Weights {
        self.features[feature as usize] = weight;
        self
    }

    /// Without the features that are unknown in `features`.
    pub(crate) fn known_in(&self, features: &Features) -> Weights {
        Weights::of_features(std::array::from_fn(|at| {
            features.get(Feature::ALL[at]).map_or(0, |_| self.features[at])
        }))
    }

    /// A feature that only one side knows counts as far apart.
    pub(crate) fn distance(&self, a: &Features, b: &Features) -> u32 {
        let steps = a.buckets().iter().zip(b.buckets()).map(|(a, b)| a.abs_diff(*b).min(MOST_BUCKETS));
        steps
            .zip(self.features)
            .map(|(steps, weight)| u16::from(steps) * u16::from(weight))
            .sum::<u16>()
            .into()
    }

    /// From 1 for equal features down to 0.
    pub fn similarity(&self, a: &Features, b: &Features) -> f64 {
        let total: f64 = self.features.iter().copied().map(f64::from).sum();
        (1.0 - f64::from(self.distance(a, b)) / total.max(1.0)).max(0.0)
    }
}

impl From<BTreeMap<String, u8>> for Weights {
    fn from(named: BTreeMap<String, u8>) -> Weights {
        let known = named.iter().filter_map(|(name, &weight)| Some((Feature::named(name)?, weight)));
        let weights =
            known.fold(Weights::default(), |weights, (feature, weight)| weights.with(feature, weight));
        let terms = named
            .iter()
            .filter_map(|(name, &steps)| Some((name.strip_prefix(COEFFICIENT_PREFIX)?.into(), steps)));
        Weights { coefficients: Coefficients(terms.collect()), ..weights }
    }
}

impl From<Weights> for BTreeMap<String, u8> {
    fn from(weights: Weights) -> Self {
        let features = Feature::ALL.iter().map(|&feature| (feature.name().into(), weights.get(feature)));
        let terms = weights
            .coefficients
            .0
            .iter()
            .map(|(term, &steps)| (format!("{COEFFICIENT_PREFIX}{term}"), steps));
        features.chain(terms).collect()
    }
}
