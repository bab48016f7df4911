//! Search for the point of least cost.

use serde::{Deserialize, Serialize};

use crate::tree::Tree;
use crate::{Budget, MOST_REPEATS, Node, Space, Stop, Streams, Threshold, genetic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Algorithm {
    Random,
    /// Random-mutation hill climbing, with backtracking and crossover of good leaves.
    HillClimbing,
    Genetic,
}

/// Never asks for one point twice. Several points may be asked for before any is told.
///
/// To share one search among several subjects, tell it each one's cost relative to that subject's cost
/// at the root: the costs of one point are averaged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search<P> {
    algorithm: Algorithm,
    budget: Budget,
    threshold: Option<Threshold>,
    margin: f64,
    streams: Streams,
    /// The root is first.
    nodes: Vec<Node<P>>,
    asked: usize,
    seconds: f64,
    fruitless: usize,
    ended: Option<Stop>,
}

impl<P: Clone + PartialEq> Search<P> {
    /// The root is the first point asked for, unless its cost is told before.
    pub fn new(algorithm: Algorithm, root: P, budget: Budget, seed: u64) -> Search<P> {
        Search {
            algorithm,
            budget,
            threshold: None,
            margin: 0.0,
            streams: Streams::new(seed),
            nodes: vec![Node { point: root, parent: None, cost: None, measurements: 0 }],
            asked: 0,
            seconds: 0.0,
            fruitless: 0,
            ended: None,
        }
    }

    pub fn with_threshold(self, threshold: Threshold) -> Search<P> {
        Search { threshold: Some(threshold), ..self }
    }

    /// A point counts as an improvement only when it costs this fraction less, which keeps noise out.
    pub fn with_margin(self, margin: f64) -> Search<P> {
        Search { margin, ..self }
    }

    /// A new point to measure, or why there are no more.
    pub fn ask(&mut self, space: &impl Space<Point = P>) -> Result<P, Stop> {
        if let Some(stop) = self.stopped() {
            return Err(stop);
        }
        if self.asked == 0 && self.nodes[0].measurements == 0 {
            self.asked += 1;
            return Ok(self.nodes[0].point.clone());
        }
        let rng = &mut self.streams.next();
        for boldness in 0..MOST_REPEATS {
            let (point, parent) = match self.algorithm {
                Algorithm::Random => (space.random(rng), 0),
                Algorithm::HillClimbing => {
                    Tree { nodes: &self.nodes, margin: self.margin }.climb(space, boldness, rng)
                }
                Algorithm::Genetic => genetic::breed(&self.nodes, space, boldness, rng),
            };
            if self.position(&point).is_none() {
                self.asked += 1;
                self.nodes.push(Node {
                    point: point.clone(),
                    parent: Some(parent),
                    cost: None,
                    measurements: 0,
                });
                return Ok(point);
            }
        }
        Err(*self.ended.insert(Stop::Exhausted))
    }

    /// Gives a point's cost, which is positive, or None if it failed; a failure is final.
    /// A point that was not asked for starts a path of its own, and uses none of the budget's trials.
    pub fn tell(&mut self, point: &P, cost: Option<f64>) {
        let cost = cost.filter(|cost| cost.is_finite() && *cost >= 0.0);
        let bar = self.best().map_or(f64::INFINITY, |(_, best)| best * (1.0 - self.margin));
        let at = self.position(point).unwrap_or_else(|| {
            self.nodes.push(Node { point: point.clone(), parent: None, cost: None, measurements: 0 });
            self.nodes.len() - 1
        });
        let node = &mut self.nodes[at];
        node.measurements += 1;
        if node.measurements > 1 {
            let count = f64::from(node.measurements);
            node.cost = node.cost.zip(cost).map(|(mean, cost)| mean + (cost - mean) / count);
        } else {
            node.cost = cost;
            if cost.is_some_and(|cost| cost < bar) {
                self.fruitless = 0;
            } else if node.parent.is_some() {
                self.fruitless += 1;
            }
        }
        let share = self.best().zip(self.nodes[0].cost).map(|((_, best), root)| best / root);
        if self.threshold.as_mut().zip(share).is_some_and(|(threshold, share)| threshold.ends_at(share)) {
            self.ended = Some(Stop::Threshold);
        }
    }

    /// Counts time against the budget.
    pub fn spend(&mut self, seconds: f64) {
        self.seconds += seconds;
    }

    pub fn stopped(&self) -> Option<Stop> {
        self.ended.or(self.budget.check(self.asked, self.seconds, self.fruitless).err())
    }

    /// The point of least cost so far.
    pub fn best(&self) -> Option<(&P, f64)> {
        let measured = self.nodes.iter().filter_map(|node| Some((&node.point, node.cost?)));
        measured.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The oldest point that was asked for and not told: where a resumed search left off.
    pub fn pending(&self) -> Option<&P> {
        let node = self.nodes.iter().find(|node| node.measurements == 0);
        node.filter(|_| self.asked > 0).map(|node| &node.point)
    }

    /// The tree, in the order in which it grew.
    pub fn nodes(&self) -> &[Node<P>] {
        &self.nodes
    }

    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    fn position(&self, point: &P) -> Option<usize> {
        self.nodes.iter().position(|node| node.point == *point)
    }
}
