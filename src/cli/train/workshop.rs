//! Turning recipes into code, on all cores and never while anything is being timed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use nestwise_compiler::lir::Kernel;
use nestwise_compiler::lower::lower;
use nestwise_compiler::{Backend, Isa, Target};
use nestwise_ir::{Guard, Nest};
use nestwise_runtime::{Artifact, Generator, contain};
use nestwise_transforms::{Analysis, Plan, Recipe, Refusal};
use rayon::prelude::*;

use crate::cli::toolchain::Compiler;

/// isl recurses deeply on large nests.
const STACK_BYTES: usize = 64 << 20;

thread_local! {
    /// By the nest's hash. An analysis cannot move between threads, so each makes its own.
    static ANALYSES: RefCell<HashMap<u128, Rc<Analysis>>> = RefCell::default();
}

/// One nest, and how its code is made.
#[derive(Clone)]
pub struct Workpiece {
    pub nest: Nest,
    pub hash: u128,
    pub widest: Isa,
    pub threads: usize,
    pub generator: Generator,
    pub compiler: Compiler,
}

/// What a station needs to time a variant.
pub type Code = (Guard, Artifact);

/// Maps on all cores, one item at a time, since their costs differ widely.
pub fn on_all_cores<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    // Only the first call builds the pool.
    let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
    items.into_par_iter().with_max_len(1).map(work).collect()
}

impl Workpiece {
    /// A panic in `work` becomes [`Refusal::Internal`].
    pub fn analyzed<T>(&self, work: impl FnOnce(&Analysis) -> Result<T, Refusal>) -> Result<T, Refusal> {
        let with_analysis = || {
            let known = ANALYSES.with_borrow(|analyses| analyses.get(&self.hash).cloned());
            let analysis = known.map_or_else(|| Analysis::new(&self.nest).map(Rc::new), Ok)?;
            ANALYSES.with_borrow_mut(|analyses| analyses.insert(self.hash, analysis.clone()));
            work(&analysis)
        };
        contain(with_analysis).map_err(Refusal::Internal)?
    }

    /// Gives the recipe's effective form, and its code if that form is `wanted`.
    pub fn compile(
        &self,
        recipe: &Recipe,
        wanted: impl FnOnce(&Recipe) -> bool,
    ) -> Result<(Recipe, Option<Code>), Refusal> {
        self.analyzed(|analysis| {
            let plan = analysis.plan(recipe)?;
            if !wanted(plan.recipe()) {
                return Ok((plan.recipe().clone(), None));
            }
            let artifact = self.generate(&self.lower(&plan, self.generator.backend())?, self.generator)?;
            Ok((plan.recipe().clone(), Some((plan.guard().clone(), artifact))))
        })
    }

    pub fn lower(&self, plan: &Plan, backend: Backend) -> Result<Kernel, Refusal> {
        let isa = backend.isa(self.widest);
        let isa = isa.ok_or_else(|| Refusal::Limit(format!("the {backend} back end needs AVX2")))?;
        lower(plan, Target::native(isa, self.threads > 1))
    }

    pub fn generate(&self, kernel: &Kernel, generator: Generator) -> Result<Artifact, Refusal> {
        let generated = contain(|| generator.generate(kernel, Some(&|| self.compiler.command())));
        generated.map_err(Refusal::Internal)?.map_err(|error| Refusal::Internal(error.to_string()))
    }
}
