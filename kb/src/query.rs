//! What is asked of the knowledge base, and what it answers.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use nestwise_features::Features;
use nestwise_transforms::Recipe;
use serde::{Deserialize, Serialize};

use crate::{Backend, Machine};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    /// The nest's hash.
    pub nest: u128,
    /// Without sizes when compiling ahead of time.
    pub features: Features,
    pub threads: u32,
    /// The best back end that the nest can reach. Times on Cranelift count only for Cranelift.
    pub backend: Backend,
    /// `None` ahead of time, where the answer must not depend on the machine that compiles.
    pub machine: Option<Machine>,
    pub code_version: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Strategy {
    /// Does not use the seed.
    #[default]
    Learned,
    Iblo,
    Random,
    Original,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// `None` keeps the original.
    pub recipe: Option<Recipe>,
    pub basis: Basis,
    /// Over the original: the weighted geometric mean of the precedents'.
    pub speedup: Option<f64>,
    /// The logarithm of its time over the best recipe's, on the nearest nests. It fades as those get farther.
    pub loss: f32,
    /// Of the nest when it was timed, for [`Basis::Measured`].
    pub timed_with: Option<Features>,
    /// The most similar first.
    pub precedents: Vec<Precedent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Basis {
    /// This very nest was timed with it.
    Measured,
    Precedent,
    /// No experience stands behind it.
    Guess,
}

impl std::fmt::Display for Basis {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Basis::Measured => "this nest was timed with it",
            Basis::Precedent => "it worked on similar nests",
            Basis::Guess => "no experience fits this nest, so it gets a general recipe",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Precedent {
    pub program: String,
    /// From 0 to 1, which means equal features.
    pub similarity: f64,
    /// Measured on that program with this recipe, or with the nearest that it tried.
    pub speedup: Option<f64>,
}

impl Query {
    /// For a nest about to run here.
    pub fn new(nest: u128, features: Features, threads: u32, code_version: u32) -> Query {
        Query {
            nest,
            features,
            threads,
            backend: Backend::Wide,
            machine: Some(Machine::detect()),
            code_version,
        }
    }

    pub fn ahead_of_time(nest: u128, features: Features, threaded: bool, code_version: u32) -> Query {
        let threads = if threaded { 2 } else { 1 };
        Query { nest, features, threads, backend: Backend::C, machine: None, code_version }
    }
}

impl Strategy {
    pub const ALL: [Strategy; 4] = [Strategy::Learned, Strategy::Iblo, Strategy::Random, Strategy::Original];

    pub fn name(self) -> &'static str {
        ["learned", "iblo", "random", "original"][self as usize]
    }
}

impl Display for Strategy {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Strategy {
    type Err = String;
    fn from_str(text: &str) -> Result<Strategy, String> {
        let found = Strategy::ALL.into_iter().find(|strategy| strategy.name() == text);
        found.ok_or_else(|| format!("the strategies are {}", Strategy::ALL.map(Strategy::name).join(", ")))
    }
}

impl Choice {
    pub fn guess(recipe: Option<Recipe>) -> Choice {
        Choice {
            recipe,
            basis: Basis::Guess,
            speedup: None,
            loss: 0.0,
            timed_with: None,
            precedents: Vec::new(),
        }
    }
}

impl Display for Precedent {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} ({:.0}% alike", self.program, 100.0 * self.similarity)?;
        match self.speedup {
            Some(speedup) => write!(f, ", {speedup:.1}x)"),
            None => f.write_str(")"),
        }
    }
}
