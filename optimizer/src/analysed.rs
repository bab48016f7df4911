//! A nest, and what every decision about it shares.

use std::cell::OnceCell;
use std::ops::Deref;

use nestwise_features::Features;
use nestwise_ir::Nest;
use nestwise_transforms::{Analysis, Recipe, Refusal};

use crate::cost::{self, Cycles};

/// It is analysed when a decision first needs that, and cannot move between threads.
pub struct AnalysedNest {
    nest: Nest,
    analyse: fn(&Nest) -> Result<Analysis, Refusal>,
    analysis: OnceCell<Result<Analysis, Refusal>>,
    features: OnceCell<Features>,
    /// What can be had with no experience.
    pub(crate) simple_plans: OnceCell<Vec<(Recipe, Cycles)>>,
}

impl AnalysedNest {
    pub fn new(nest: Nest) -> AnalysedNest {
        let (analysis, features, simple_plans) = Default::default();
        AnalysedNest { nest, analyse: Analysis::new, analysis, features, simple_plans }
    }

    /// Its guards also pass when loops are empty, for a caller that has no original to fall back on.
    pub fn for_all_sizes(nest: Nest) -> AnalysedNest {
        AnalysedNest { analyse: Analysis::for_all_sizes, ..AnalysedNest::new(nest) }
    }

    pub fn analysis(&self) -> Result<&Analysis, Refusal> {
        self.analysis.get_or_init(|| (self.analyse)(&self.nest)).as_ref().map_err(Refusal::clone)
    }

    /// With the sizes of a frame, or with those that are constants.
    pub fn features(&self, sizes: Option<&[u64]>) -> Result<Features, Refusal> {
        let analysis = self.analysis()?;
        let features = *self.features.get_or_init(|| Features::of(self, &analysis.traits()));
        let sizes = sizes.or_else(|| cost::has_fixed_size(self).then_some(&[]));
        Ok(sizes.map_or(features, |sizes| features.with_sizes(self, sizes)))
    }
}

impl Deref for AnalysedNest {
    type Target = Nest;

    fn deref(&self) -> &Nest {
        &self.nest
    }
}
