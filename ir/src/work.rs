//! How much a nest computes, for given parameters.

use cranelift_entity::EntityRef;

use crate::{Affine, Atom, Nest, Node};

/// Where in a loop's range its body is sampled: the two Gauss points, exact for cubic work.
const SAMPLES: [f64; 2] = [0.2113, 0.7887];
/// Assumed of a loop whose bounds are read from an array.
const UNKNOWN_TRIPS: i64 = 16;

impl Nest {
    /// About how many statement instances run, given the frame. Conditions count as true.
    pub fn work(&self, frame: &[u64]) -> f64 {
        work_of(&self.body, frame, &mut smallvec::SmallVec::<[i64; 64]>::from_elem(0, self.counters.len()))
    }
}

fn work_of(nodes: &[Node], frame: &[u64], counters: &mut [i64]) -> f64 {
    let mut work = 0.0;
    for node in nodes {
        work += match node {
            Node::Statement(_) => 1.0,
            Node::Assume(_) => 0.0,
            Node::If { then, otherwise, .. } => {
                work_of(then, frame, counters).max(work_of(otherwise, frame, counters))
            }
            Node::Loop(inner) => {
                let value = |bound: &Affine| {
                    bound.evaluate(&|atom| match atom {
                        Atom::Param(param) => frame.get(param.index()).map(|&word| word as i64),
                        Atom::Counter(counter) => counters.get(counter.index()).copied(),
                        _ => None,
                    })
                };
                let (first, last) = value(&inner.first).zip(value(&inner.last)).unwrap_or((1, UNKNOWN_TRIPS));
                let trips = (last as f64 - first as f64 + 1.0).max(0.0);
                let mut sampled = 0.0;
                for share in SAMPLES {
                    counters[inner.counter.index()] = first.saturating_add((trips * share) as i64);
                    sampled += work_of(&inner.body, frame, counters);
                }
                trips * sampled / SAMPLES.len() as f64
            }
        };
    }
    work
}
