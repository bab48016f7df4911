//! The DNA tree, and random-mutation hill climbing on it (Zhao, sections 3.1.1 and 3.1.2).
//!
//! Each node is a point derived from its parent. A node that beats its parent is *good*, and the climb
//! goes on from it; otherwise the climb backtracks to the parent. A node whose children keep failing
//! is left for the next best good node, so the tree grows several paths. Their good leaves are crossed.

use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::{Random, Space};

/// After so many failed children, a node gives way to the good nodes that have had fewer.
const FAILURES_PER_VISIT: usize = 8;
const CROSSOVER_CHANCE: f64 = 0.3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node<P> {
    pub point: P,
    /// An index into the search's nodes. The root, and points that came from outside, have none.
    pub parent: Option<usize>,
    /// The mean of the costs told. None until one is told, and for a point that failed.
    pub cost: Option<f64>,
    /// How often it was told.
    pub measurements: u32,
}

pub(crate) struct Tree<'a, P> {
    pub nodes: &'a [Node<P>],
    pub margin: f64,
}

impl<P: Clone> Tree<'_, P> {
    /// The next point and its parent. `boldness` counts the draws that gave known points.
    pub fn climb(&self, space: &impl Space<Point = P>, boldness: usize, rng: &mut Random) -> (P, usize) {
        let parent = self.current();
        let mut point = self.nodes[parent].point.clone();
        let leaves: Vec<usize> = self.good_leaves().filter(|&leaf| leaf != parent).collect();
        if let Some(&leaf) = leaves.choose(rng)
            && rng.random_bool(CROSSOVER_CHANCE)
        {
            point = space.crossover(&point, &self.nodes[leaf].point, rng);
        }
        for _ in 0..=boldness / 10 {
            point = space.mutate(&point, rng);
        }
        (point, parent)
    }

    /// Where the climb stands. Visits go to good nodes in proportion to 1/rank², so the best gets most.
    fn current(&self) -> usize {
        let mut failures = vec![0; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate() {
            if let Some(parent) = node.parent.filter(|_| node.measurements > 0 && !self.is_good(at)) {
                failures[parent] += 1;
            }
        }
        let mut good: Vec<usize> = (0..self.nodes.len()).filter(|&at| self.is_good(at)).collect();
        good.sort_by(|&a, &b| self.cost(a).total_cmp(&self.cost(b)));
        let turn = |&(rank, at): &(usize, usize)| (failures[at] / FAILURES_PER_VISIT + 1) * (rank + 1).pow(2);
        good.into_iter().enumerate().min_by_key(turn).map_or(0, |(_, at)| at)
    }

    fn good_leaves(&self) -> impl Iterator<Item = usize> {
        let mut leaf: Vec<bool> = (0..self.nodes.len()).map(|at| self.is_good(at)).collect();
        for (at, node) in self.nodes.iter().enumerate() {
            if let Some(parent) = node.parent.filter(|_| self.is_good(at)) {
                leaf[parent] = false;
            }
        }
        (0..self.nodes.len()).filter(move |&at| leaf[at])
    }

    fn is_good(&self, at: usize) -> bool {
        let bar = self.nodes[at].parent.map_or(f64::INFINITY, |parent| self.cost(parent));
        self.cost(at) < bar * (1.0 - self.margin)
    }

    fn cost(&self, at: usize) -> f64 {
        self.nodes[at].cost.unwrap_or(f64::INFINITY)
    }
}
