//! How much a nest computes, for given parameters.

use cranelift_entity::EntityRef;

use crate::{Affine, Atom, Loop, Nest, Node, Statement};

/// Where in a loop's range its body is sampled: the two Gauss points, exact for cubic work.
const SAMPLES: [f64; 2] = [0.2113, 0.7887];
/// Assumed of a loop whose bounds are read from an array.
const UNKNOWN_TRIPS: i64 = 16;

impl Nest {
    /// About how many statement instances run, given the frame. Conditions count as true.
    pub fn work(&self, frame: &[u64]) -> f64 {
        self.weighted_work(frame, &|_| 1.0)
    }

    /// The sum of their weights.
    pub fn weighted_work(&self, frame: &[u64], weight: &impl Fn(&Statement) -> f64) -> f64 {
        let mut counters = smallvec::SmallVec::<[i64; 64]>::from_elem(0, self.counters.len());
        work_of(&self.body, frame, &mut counters, weight)
    }

    /// The iterations of the loops around the deepest statement, each halfway through those around it.
    pub fn trips(&self, frame: &[u64]) -> Vec<Option<i64>> {
        let mut deepest = Vec::new();
        self.visit(&mut |node, around| {
            if matches!(node, Node::Statement(_)) && around.len() > deepest.len() {
                deepest = around.to_vec();
            }
        });
        let mut counters = vec![0; self.counters.len()];
        let trips = |inner: &Loop| {
            let (first, last) = bounds(inner, frame, &counters)?;
            counters[inner.counter.index()] = first.midpoint(last);
            Some(last.saturating_sub(first).saturating_add(1).max(0))
        };
        deepest.into_iter().map(trips).collect()
    }
}

fn bounds(inner: &Loop, frame: &[u64], counters: &[i64]) -> Option<(i64, i64)> {
    let value = |bound: &Affine| {
        bound.evaluate(&|atom| match atom {
            Atom::Param(param) => frame.get(param.index()).map(|&word| word as i64),
            Atom::Counter(counter) => counters.get(counter.index()).copied(),
            _ => None,
        })
    };
    value(&inner.first).zip(value(&inner.last))
}

fn work_of(nodes: &[Node], frame: &[u64], counters: &mut [i64], weight: &impl Fn(&Statement) -> f64) -> f64 {
    let mut work = 0.0;
    for node in nodes {
        work += match node {
            Node::Statement(statement) => weight(statement),
            Node::Assume(_) => 0.0,
            Node::If { then, otherwise, .. } => {
                work_of(then, frame, counters, weight).max(work_of(otherwise, frame, counters, weight))
            }
            Node::Loop(inner) => {
                let (first, last) = bounds(inner, frame, counters).unwrap_or((1, UNKNOWN_TRIPS));
                let trips = (last as f64 - first as f64 + 1.0).max(0.0);
                let mut sampled = 0.0;
                for share in SAMPLES {
                    counters[inner.counter.index()] = first.saturating_add((trips * share) as i64);
                    sampled += work_of(&inner.body, frame, counters, weight);
                }
                trips * sampled / SAMPLES.len() as f64
            }
        };
    }
    work
}
