//! The steady-state genetic algorithm (Zhao, section 3.1.3).
//!
//! The first population is the root and its mutants. Then two parents are drawn in proportion to their
//! fitness, crossed and mutated, and a child that beats the least fit member takes its place.

use rand::Rng;
use rand::seq::IndexedRandom;

use crate::{Node, Random, Space};

const POPULATION: usize = 8;
const MUTATION_CHANCE: f64 = 0.7;
/// Fitness is speed relative to the best, to this power: run times differ by too little to select on as they are.
const PRESSURE: i32 = 4;

/// The next point and its first parent. `boldness` counts the draws that gave known points.
pub(crate) fn breed<S: Space>(
    nodes: &[Node<S::Point>],
    space: &S,
    boldness: usize,
    rng: &mut Random,
) -> (S::Point, usize) {
    let mut population: Vec<(usize, f64)> =
        nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.cost?))).collect();
    population.sort_by(|a, b| a.1.total_cmp(&b.1));
    population.truncate(POPULATION);

    let (mut point, parent, mutations) = if population.len() < POPULATION {
        let founder = population.first().map_or(0, |member| member.0);
        (nodes[founder].point.clone(), founder, rng.random_range(1..=2))
    } else {
        let (first, second) = (select(&population, rng), select(&population, rng));
        let child = space.crossover(&nodes[first].point, &nodes[second].point, rng);
        (child, first, usize::from(rng.random_bool(MUTATION_CHANCE)))
    };
    for _ in 0..mutations + boldness / 10 {
        point = space.mutate(&point, rng);
    }
    (point, parent)
}

/// From members with their costs, the best first.
fn select(population: &[(usize, f64)], rng: &mut Random) -> usize {
    let (fittest, least_cost) = population[0];
    let chosen = population.choose_weighted(rng, |&(_, cost)| (least_cost / cost).powi(PRESSURE));
    chosen.map_or(fittest, |member| member.0)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn selection_is_proportionate_to_fitness() {
        let population = [(7, 1.0), (9, 3f64.powf(1.0 / f64::from(PRESSURE)))];
        let mut rng = Random::seed_from_u64(1);
        let fitter = (0..4000).filter(|_| select(&population, &mut rng) == 7).count();
        assert!((2850..3150).contains(&fitter), "{fitter} of 4000, where three quarters are expected");
    }
}
