//! All that a decision depends on besides the nest.

use std::ops::Deref;

use nestwise_compiler::lower::CODE_VERSION;
use nestwise_compiler::{Backend, Isa, Target};
use nestwise_features::demand::{Generated, HostCompiler, Sketch};
use nestwise_kb::{self as kb, Knowledge, Query, Strategy, Usage};
use nestwise_transforms::{Plan, Recipe, Refusal};
use serde::Serialize;

use crate::AnalysedNest;

/// What an object with threads is taken to get.
const USUAL_THREADS: usize = 4;

pub struct Situation<'a> {
    /// Narrowest first. Each gets a kernel of the same plan.
    pub targets: Vec<Target>,
    pub destination: Destination,
    /// The frame of an entry, if there has been one.
    pub sizes: Option<&'a [u64]>,
    /// What a tuning says of the nest, if there is one that knows it.
    pub usage: Option<&'a Usage>,
    pub baseline: Baseline,
    pub recipes: Recipes<'a>,
    /// The planning must be repaid within so many entries, if the program waits for it and can ask again later.
    pub repaid_within: Option<f64>,
    /// Whether to pass over a recipe, given the steps of it that change something.
    pub is_tried: &'a dyn Fn(&Recipe) -> bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// An object file, which may run on any machine.
    Object,
    Process {
        backend: Backend,
        threads: usize,
    },
}

/// What the host compiler makes of the original.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Baseline {
    pub host: HostCompiler,
    /// An OpenMP pragma runs it on threads.
    pub is_threaded: bool,
    /// Of an entry with the situation's sizes, if one was timed.
    pub seconds: Option<f64>,
}

/// Where the candidates come from.
#[derive(Clone, Copy)]
pub enum Recipes<'a> {
    /// This one as it is, whatever it costs.
    Given(&'a Recipe),
    Advised(Advice<'a>),
}

#[derive(Clone, Copy)]
pub struct Advice<'a> {
    /// It may be opened only now, since many nests are decided without it.
    pub knowledge: &'a dyn Deref<Target = Knowledge>,
    pub strategy: Strategy,
    pub seed: u64,
    /// Transform the nest even where the original is expected to be as fast.
    pub eager: bool,
}

impl<'a> Advice<'a> {
    pub fn learned(knowledge: &'a dyn Deref<Target = Knowledge>, eager: bool) -> Advice<'a> {
        Advice { knowledge, strategy: Strategy::Learned, seed: 0, eager }
    }
}

impl<'a> Situation<'a> {
    /// For code that runs in this process. `widest` bounds the back end's instruction set.
    pub fn in_process(backend: Backend, widest: Isa, threads: usize, recipes: Recipes<'a>) -> Situation<'a> {
        Situation {
            targets: vec![Target::native(backend.isa(widest).unwrap_or(widest), threads > 1)],
            destination: Destination::Process { backend, threads },
            sizes: None,
            usage: None,
            baseline: Baseline::default(),
            recipes,
            repaid_within: None,
            is_tried: &|_| false,
        }
    }

    pub(crate) fn widest(&self) -> Target {
        self.targets[self.targets.len() - 1]
    }

    pub(crate) fn threads(&self) -> usize {
        match self.destination {
            Destination::Process { threads, .. } => threads,
            Destination::Object if self.widest().threads => USUAL_THREADS,
            Destination::Object => 1,
        }
    }

    pub(crate) fn sketch(&self, plan: &Plan) -> Sketch {
        let target = self.widest();
        let generated = Generated {
            unit: target.vector_unit(),
            fuses: target.has_fma(),
            has_threads: target.threads,
            compiles_guard: self.is_ahead_of_time(),
        };
        Sketch::of_plan(plan, generated)
    }

    pub(crate) fn is_ahead_of_time(&self) -> bool {
        self.destination == Destination::Object
    }

    pub(crate) fn is_eager(&self) -> bool {
        matches!(self.recipes, Recipes::Given(_) | Recipes::Advised(Advice { eager: true, .. }))
    }

    pub(crate) fn query(&self, nest: &AnalysedNest, sizes: Option<&[u64]>) -> Result<Query, Refusal> {
        let (hash, features) = (nest.hash(), nest.features(sizes)?);
        Ok(match self.destination {
            Destination::Object => Query::ahead_of_time(hash, features, self.widest().threads, CODE_VERSION),
            Destination::Process { backend, threads } => Query {
                backend: recorded_as(Some(backend)),
                ..Query::new(hash, features, threads as u32, CODE_VERSION)
            },
        })
    }
}

/// A back end, or with `None` the host compiler, as the knowledge base names it.
pub fn recorded_as(backend: Option<Backend>) -> kb::Backend {
    match backend {
        None => kb::Backend::Host,
        Some(Backend::Cranelift) => kb::Backend::Cranelift,
        Some(Backend::Wide) => kb::Backend::Wide,
        Some(Backend::C) => kb::Backend::C,
    }
}
