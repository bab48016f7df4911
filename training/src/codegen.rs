//! Turning recipes into code, on all cores and never while anything is being timed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use nestwise_compiler::lir::Kernel;
use nestwise_compiler::{Backend, Isa};
use nestwise_ir::{Guard, Nest};
use nestwise_optimizer::{AnalysedNest, Baseline, Kept, Optimization, Recipes, Situation, optimize};
use nestwise_runtime::{Artifact, Generator, contain};
use nestwise_transforms::{Recipe, Refusal};
use rayon::prelude::*;

use nestwise_toolchain::Compiler;

/// isl recurses deeply on large nests.
const STACK_BYTES: usize = 64 << 20;

thread_local! {
    /// By the nest's hash. An analysis cannot move between threads, so each makes its own.
    static ANALYSES: RefCell<HashMap<u128, Rc<AnalysedNest>>> = RefCell::default();
}

/// One nest, and how its code is made.
#[derive(Clone)]
pub struct NestCompiler {
    pub nest: Nest,
    pub hash: u128,
    pub widest: Isa,
    pub threads: usize,
    pub baseline: Baseline,
    pub generator: Generator,
    pub host_compiler: Compiler,
}

/// What a station needs to time a variant.
pub type Code = (Guard, Artifact);

/// Maps on all cores, one item at a time, since their costs differ widely.
pub fn on_all_cores<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    // Only the first call builds the pool.
    let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
    items.into_par_iter().with_max_len(1).map(work).collect()
}

impl NestCompiler {
    /// A panic in `work` becomes [`Refusal::Internal`].
    pub fn analysed<T>(&self, work: impl FnOnce(&AnalysedNest) -> Result<T, Refusal>) -> Result<T, Refusal> {
        let fresh = || Rc::new(AnalysedNest::new(self.nest.clone()));
        let nest =
            ANALYSES.with_borrow_mut(|analyses| analyses.entry(self.hash).or_insert_with(fresh).clone());
        contain(|| work(&nest)).map_err(Refusal::Internal)?
    }

    pub fn situation<'a>(&self, backend: Backend, recipes: Recipes<'a>) -> Situation<'a> {
        Situation {
            baseline: self.baseline,
            ..Situation::in_process(backend, self.widest, self.threads, recipes)
        }
    }

    pub fn optimize(&self, situation: &Situation) -> Result<Optimization, Kept> {
        self.analysed(|nest| optimize(nest, situation))?.into_result()
    }

    /// Gives the recipe's effective form, and its code if that form is `wanted`.
    pub fn compile(
        &self,
        recipe: &Recipe,
        wanted: impl Fn(&Recipe) -> bool,
    ) -> Result<(Recipe, Option<Code>), Refusal> {
        let situation = Situation {
            is_tried: &|effective| !wanted(effective),
            ..self.situation(self.generator.backend(), Recipes::Given(recipe))
        };
        match self.optimize(&situation) {
            Ok(how) => {
                let artifact = self.generate(how.widest_kernel(), self.generator)?;
                Ok((how.recipe, Some((how.guard, artifact))))
            }
            Err(Kept::Tried(effective)) => Ok((effective, None)),
            Err(Kept::Refused(refusal)) => Err(refusal),
            Err(other) => Err(Refusal::Internal(other.to_string())),
        }
    }

    pub fn generate(&self, kernel: &Kernel, generator: Generator) -> Result<Artifact, Refusal> {
        let generated = contain(|| generator.generate(kernel, Some(&|| self.host_compiler.command())));
        generated.map_err(Refusal::Internal)?.map_err(|error| Refusal::Internal(error.to_string()))
    }
}
