//! SPEA2 (Zitzler, Laumanns and Thiele) over two costs.
//!
//! A point's *strength* is how many points it dominates. Its *fitness*, lower being better, is the
//! summed strength of those that dominate it, plus a density term below 1 from the distance to its
//! k-th neighbour. After each generation the archive keeps the undominated points: the most crowded
//! leave when they are too many, and the fittest of the others fill it when they are too few. Parents
//! come from the archive by binary tournament.

use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::{Budget, MOST_REPEATS, Random, Space, Stop, Streams, dominates};

/// The share of each generation made by mutation; the rest is by crossover.
const MUTATION_SHARE: f64 = 0.1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured<P> {
    pub point: P,
    pub costs: [f64; 2],
}

/// The budget's patience counts points in a row that did not reach the frontier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spea2<P> {
    population: usize,
    budget: Budget,
    streams: Streams,
    founders: Vec<P>,
    asked: Vec<P>,
    measured: Vec<Measured<P>>,
    /// Indices into `measured`, with their fitness.
    archive: Vec<(usize, f64)>,
    /// Where in `measured` the current generation starts.
    generation: usize,
    seconds: f64,
    fruitless: usize,
    exhausted: bool,
}

impl<P: Clone + PartialEq> Spea2<P> {
    /// The first generation is the founders, then random points. The archive is as large as a generation.
    pub fn new(founders: Vec<P>, population: usize, budget: Budget, seed: u64) -> Spea2<P> {
        Spea2 {
            population: population.max(2),
            budget,
            streams: Streams::new(seed),
            founders,
            asked: Vec::new(),
            measured: Vec::new(),
            archive: Vec::new(),
            generation: 0,
            seconds: 0.0,
            fruitless: 0,
            exhausted: false,
        }
    }

    /// A new point to measure, or why there are no more.
    pub fn ask(&mut self, space: &impl Space<Point = P>) -> Result<P, Stop> {
        if let Some(stop) = self.stopped() {
            return Err(stop);
        }
        let rng = &mut self.streams.next();
        let offspring = (0..MOST_REPEATS).map(|boldness| self.breed(space, boldness, rng));
        let point = self.founders.iter().cloned().chain(offspring).find(|point| !self.asked.contains(point));
        self.exhausted = point.is_none();
        self.asked.extend(point.clone());
        point.ok_or(Stop::Exhausted)
    }

    /// Gives a point's costs, or None if it failed.
    pub fn tell(&mut self, point: &P, costs: Option<[f64; 2]>) {
        self.fruitless += 1;
        let Some(costs) = costs.filter(|costs| costs.iter().all(|cost| cost.is_finite())) else { return };
        if !self.measured.iter().any(|known| known.costs == costs || dominates(known.costs, costs)) {
            self.fruitless = 0;
        }
        self.measured.push(Measured { point: point.clone(), costs });
        if self.measured.len() - self.generation >= self.population {
            self.renew_archive();
        }
    }

    /// Counts time against the budget.
    pub fn spend(&mut self, seconds: f64) {
        self.seconds += seconds;
    }

    pub fn stopped(&self) -> Option<Stop> {
        let spent = self.budget.check(self.asked.len(), self.seconds, self.fruitless).err();
        self.exhausted.then_some(Stop::Exhausted).or(spent)
    }

    pub fn measured(&self) -> &[Measured<P>] {
        &self.measured
    }

    /// Every Pareto-optimal point ever seen, in order of the first cost.
    pub fn frontier(&self) -> Vec<&Measured<P>> {
        let optimal =
            |one: &&Measured<P>| !self.measured.iter().any(|other| dominates(other.costs, one.costs));
        let mut frontier: Vec<&Measured<P>> = self.measured.iter().filter(optimal).collect();
        frontier.sort_by(|a, b| a.costs[0].total_cmp(&b.costs[0]));
        frontier
    }

    fn breed(&self, space: &impl Space<Point = P>, boldness: usize, rng: &mut Random) -> P {
        let (Some(first), Some(second)) = (self.tournament(rng), self.tournament(rng)) else {
            return space.random(rng);
        };
        if boldness > MOST_REPEATS / 2 {
            space.random(rng)
        } else if rng.random_bool(MUTATION_SHARE) {
            space.mutate(first, rng)
        } else {
            space.crossover(first, second, rng)
        }
    }

    fn tournament(&self, rng: &mut Random) -> Option<&P> {
        let (a, b) = (self.archive.choose(rng)?, self.archive.choose(rng)?);
        Some(&self.measured[if a.1 <= b.1 { a.0 } else { b.0 }].point)
    }

    fn renew_archive(&mut self) {
        let archived = self.archive.iter().map(|member| member.0);
        let members: Vec<usize> = archived.chain(self.generation..self.measured.len()).collect();
        let costs: Vec<[f64; 2]> = members.iter().map(|&at| self.measured[at].costs).collect();
        let survivors = environmental_selection(&normalized(&costs), self.population);
        self.archive = survivors.into_iter().map(|(at, fitness)| (members[at], fitness)).collect();
        self.generation = self.measured.len();
    }
}

/// The indices of at most `size` survivors, with their fitness.
fn environmental_selection(costs: &[[f64; 2]], size: usize) -> Vec<(usize, f64)> {
    let mut ranked: Vec<(usize, f64)> = fitness(costs).into_iter().enumerate().collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    let undominated = ranked.partition_point(|member| member.1 < 1.0);
    ranked.truncate(undominated.max(size));
    while ranked.len() > size {
        let left: Vec<[f64; 2]> = ranked.iter().map(|member| costs[member.0]).collect();
        let nearest: Vec<Vec<f64>> = left.iter().map(|&from| distances(from, &left)).collect();
        let crowded = (0..left.len()).reduce(|a, b| if nearest[b] < nearest[a] { b } else { a });
        ranked.remove(crowded.unwrap_or(0));
    }
    ranked
}

fn fitness(costs: &[[f64; 2]]) -> Vec<f64> {
    let strength = |a| costs.iter().filter(|&&b| dominates(a, b)).count() as f64;
    let neighbour = costs.len().isqrt().min(costs.len() - 1);
    let fitness_of = |&point: &[f64; 2]| {
        let raw: f64 =
            costs.iter().filter(|&&other| dominates(other, point)).map(|&other| strength(other)).sum();
        raw + 1.0 / (distances(point, costs)[neighbour] + 2.0)
    };
    costs.iter().map(fitness_of).collect()
}

/// In increasing order, so the first is from the point to itself.
fn distances(from: [f64; 2], costs: &[[f64; 2]]) -> Vec<f64> {
    let mut distances: Vec<f64> = costs.iter().map(|to| (from[0] - to[0]).hypot(from[1] - to[1])).collect();
    distances.sort_by(f64::total_cmp);
    distances
}

/// Scales each axis to a span of 1, so that distances do not depend on units.
fn normalized(costs: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let spans = [0, 1].map(|axis| {
        let values = || costs.iter().map(|pair| pair[axis]);
        let span = values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min);
        if span > 0.0 { span } else { 1.0 }
    });
    costs.iter().map(|pair| [pair[0] / spans[0], pair[1] / spans[1]]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_fitness_sums_the_strength_of_dominators() {
        let raw: Vec<f64> =
            fitness(&[[0.0, 1.0], [1.0, 0.0], [1.0, 1.0], [2.0, 2.0]]).into_iter().map(f64::floor).collect();
        assert_eq!(raw, [0.0, 0.0, 4.0, 5.0]);
    }

    #[test]
    fn a_full_archive_loses_its_most_crowded_point_and_keeps_the_ends() {
        let costs = [[0.0, 1.0], [0.02, 0.98], [0.5, 0.5], [1.0, 0.0], [0.9, 0.9]];
        let mut kept: Vec<usize> = environmental_selection(&costs, 3).iter().map(|member| member.0).collect();
        kept.sort();
        assert_eq!(kept, [0, 2, 3]);
    }
}
