//! Search over any space with a measure.
//!
//! The caller measures: it asks a search for a point, and later tells it the cost, lower being better.
//! A search is plain data, so it can be stored between the two and go on in another process. Equal
//! seeds and costs give equal points.
//!
//! Internal to nestwise: this API changes between releases.

mod budget;
mod genetic;
mod pareto;
mod single;
mod spea2;
mod tree;

pub use budget::{Budget, Stop, Threshold};
pub use pareto::{dominates, thin};
pub use single::{Algorithm, Search};
pub use spea2::{Measured, Spea2};
pub use tree::Node;

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

/// The generator that a [`Space`] draws from.
pub type Random = rand_chacha::ChaCha8Rng;

/// How to draw and vary points.
pub trait Space {
    type Point: Clone + PartialEq;

    fn random(&self, rng: &mut Random) -> Self::Point;
    /// A neighbour, usually with one parameter changed.
    fn mutate(&self, point: &Self::Point, rng: &mut Random) -> Self::Point;
    fn crossover(&self, first: &Self::Point, second: &Self::Point, rng: &mut Random) -> Self::Point;
}

/// A space counts as exhausted when this many draws in a row give known points.
const MOST_REPEATS: usize = 200;

/// Hands out one generator for each question, so that a stored search needs only two numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Streams {
    seed: u64,
    used: u64,
}

impl Streams {
    fn new(seed: u64) -> Streams {
        Streams { seed, used: 0 }
    }

    fn next(&mut self) -> Random {
        let mut rng = Random::seed_from_u64(self.seed);
        rng.set_stream(self.used);
        self.used += 1;
        rng
    }
}
