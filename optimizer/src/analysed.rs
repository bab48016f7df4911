//! A nest, and what every decision about it shares.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Deref;
use std::rc::Rc;

use nestwise_features::{Features, Shapes};
use nestwise_ir::{Nest, Node};
use nestwise_transforms::{Analysis, Plan, Recipe, Refusal};

/// It is analysed when a decision first needs that, and cannot move between threads.
pub struct AnalysedNest {
    nest: Nest,
    analyse: fn(&Nest) -> Result<Analysis, Refusal>,
    analysis: OnceCell<Result<Analysis, Refusal>>,
    features: OnceCell<Features>,
    plans: RefCell<HashMap<Recipe, Result<Rc<Plan>, Refusal>>>,
}

impl AnalysedNest {
    pub fn new(nest: Nest) -> AnalysedNest {
        let (analysis, features, plans) = Default::default();
        AnalysedNest { nest, analyse: Analysis::new, analysis, features, plans }
    }

    /// Its guards also pass when loops are empty, for a caller that has no original to fall back on.
    pub fn for_all_sizes(nest: Nest) -> AnalysedNest {
        AnalysedNest { analyse: Analysis::for_all_sizes, ..AnalysedNest::new(nest) }
    }

    pub fn analysis(&self) -> Result<&Analysis, Refusal> {
        self.analysis.get_or_init(|| (self.analyse)(&self.nest)).as_ref().map_err(Refusal::clone)
    }

    /// It is remembered, since the same proposals come up at other sizes.
    pub(crate) fn plan(&self, recipe: &Recipe) -> Result<Rc<Plan>, Refusal> {
        let planned = || self.analysis()?.plan(recipe).map(Rc::new);
        self.plans.borrow_mut().entry(recipe.clone()).or_insert_with(planned).clone()
    }

    pub(crate) fn statement_count(&self) -> usize {
        let mut count = 0;
        self.visit(&mut |node, _| count += usize::from(matches!(node, Node::Statement(_))));
        count
    }

    /// With the sizes of a frame, or with those that are constants.
    pub fn features(&self, sizes: Option<&[u64]>) -> Result<Features, Refusal> {
        let analysis = self.analysis()?;
        let features = *self.features.get_or_init(|| Features::of(self, &analysis.traits()));
        let sizes = sizes.or_else(|| Shapes::of(self).sizes.is_empty().then_some(&[]));
        Ok(sizes.map_or(features, |sizes| features.with_sizes(self, sizes)))
    }
}

impl Deref for AnalysedNest {
    type Target = Nest;

    fn deref(&self) -> &Nest {
        &self.nest
    }
}
