//! What the program asks of the helper, what comes back, and where the cache keeps it.

use std::process::Command;

use nestwise_compiler::{Backend, Isa, Target};
use nestwise_ir::{Guard, Nest};
use nestwise_kb::Strategy;
use nestwise_optimizer::{Baseline, HostCompiler, Recipes, Situation};
use nestwise_transforms::{Recipe, Traits};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Key, Shelf};
use crate::{Artifact, Generator};

/// What all orders of one run have in common.
pub(crate) struct CompileContext {
    pub cache: Cache,
    pub isa: Isa,
    pub host: HostCompiler,
    pub threads: usize,
    pub strategy: Strategy,
    pub seed: u64,
    pub host_compiler: Box<dyn Fn() -> Command + Send + Sync>,
    pub host_compiler_version: String,
    /// Advice is reused only by the program that asked for it, under the same knowledge.
    pub advice_key: Key,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub source: RecipeSource,
    pub generator: Generator,
    /// A recipe that comes down to one of these is not built.
    pub tried: Vec<Recipe>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum RecipeSource {
    Given(Recipe),
    /// What the knowledge base advises for these parameters.
    Advice {
        parameters: Vec<u64>,
        eager: bool,
        /// Of an entry of the original, if one was timed.
        original_seconds: Option<f64>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub outcome: Outcome<Compiled>,
    pub traits: Option<Traits>,
    pub seconds: f64,
    /// About the knowledge base, for the user.
    pub warning: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Outcome<C> {
    Built(C),
    /// There is nothing to build, for this reason.
    Kept(String),
    /// The recipe is illegal on the nest, or past a limit.
    Refused(String),
    /// A bug of ours.
    Failed(String),
    /// The helper is gone, so another run may do better.
    Unanswered,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Compiled {
    /// The steps that changed something.
    pub recipe: Recipe,
    pub guard: Guard,
    pub artifact: Artifact,
}

/// A nest's timings in one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub nest: Nest,
    pub function: String,
    pub traits: Option<Traits>,
    pub parameters: Vec<u64>,
    /// The seconds for each unit of work of each variant, or with `None` of the original.
    pub rates: Vec<(Option<(Recipe, Generator)>, f64)>,
}

impl From<Outcome<Compiled>> for Answer {
    fn from(outcome: Outcome<Compiled>) -> Answer {
        Answer { outcome, traits: None, seconds: 0.0, warning: None }
    }
}

impl CompileContext {
    pub(crate) fn target(&self, generator: Generator) -> Target {
        Target::native(generator.backend().isa(self.isa).unwrap_or(self.isa), self.threads > 1)
    }

    pub(super) fn situation<'a>(&self, backend: Backend, recipes: Recipes<'a>) -> Situation<'a> {
        let baseline = Baseline { host: self.host, ..Baseline::default() };
        Situation { baseline, ..Situation::in_process(backend, self.isa, self.threads, recipes) }
    }

    pub(crate) fn order_key(&self, nest: u128, order: &Order) -> Key {
        let advice = matches!(order.source, RecipeSource::Advice { .. }).then_some(self.advice_key);
        Key::of(&(nest, order, self.target(order.generator), advice))
    }

    pub(crate) fn cached_code(&self, nest: u128, recipe: &Recipe, generator: Generator) -> Option<Compiled> {
        self.cache.get(Shelf::Code, self.code_key(nest, recipe, generator))
    }

    pub(crate) fn cached_answer(&self, nest: u128, order: &Order) -> Option<Answer> {
        let (outcome, traits) = self.cache.get(Shelf::Analyses, self.order_key(nest, order))?;
        let outcome = match outcome {
            Outcome::Built(recipe) => Outcome::Built(self.cached_code(nest, &recipe, order.generator)?),
            Outcome::Kept(why) => Outcome::Kept(why),
            Outcome::Refused(why) => Outcome::Refused(why),
            Outcome::Failed(why) => Outcome::Failed(why),
            Outcome::Unanswered => return None,
        };
        Some(Answer { traits, ..outcome.into() })
    }

    pub(super) fn remember(&self, nest: u128, order: &Order, answer: &Answer) {
        let outcome = match &answer.outcome {
            Outcome::Built(compiled) => {
                self.cache.put(Shelf::Code, self.code_key(nest, &compiled.recipe, order.generator), compiled);
                Outcome::Built(&compiled.recipe)
            }
            Outcome::Kept(why) => Outcome::Kept(why.clone()),
            Outcome::Refused(why) => Outcome::Refused(why.clone()),
            Outcome::Failed(why) => Outcome::Failed(why.clone()),
            Outcome::Unanswered => return,
        };
        self.cache.put(Shelf::Analyses, self.order_key(nest, order), &(outcome, &answer.traits));
    }

    fn code_key(&self, nest: u128, recipe: &Recipe, generator: Generator) -> Key {
        let compiler = matches!(generator, Generator::C(_)).then_some(&self.host_compiler_version);
        Key::of(&(nest, recipe, generator, self.target(generator), compiler, crate::processor::description()))
    }
}
