//! The features that depend on a nest's parameters.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use nestwise_ir::{Affine, Atom, Counter, Loop, Nest};
use nestwise_transforms::outline;

use crate::extract::{counters_of, statements};
use crate::{Feature, Features, Shapes};

pub(crate) const SIZE_CLASSES: u8 = 24;
/// Assumed of a loop whose bounds are read from an array.
const UNKNOWN_TRIPS: i64 = 16;

/// Each class has four times the work of the one before. Times are compared only within a class.
pub fn size_class(work: f64) -> u8 {
    ((work.max(1.0).log2() / 2.0) as u8).min(SIZE_CLASSES - 1)
}

impl Features {
    /// Sets only the size class, from [`Nest::work`]. Prefer [`Features::with_sizes`] where the frame is at hand.
    #[must_use]
    pub fn with_work(self, work: f64) -> Features {
        self.with(Feature::Size, size_class(work).into())
    }

    /// Sets the size class, the trip count of the busiest inner loop, the footprint, and which sizes are short.
    /// Only the frame's parameters are read.
    #[must_use]
    pub fn with_sizes(self, nest: &Nest, frame: &[u64]) -> Features {
        let mut bytes_by_array = BTreeMap::new();
        let (mut most_work, mut inner_trips) = (0.0, 0.0);
        for placed in statements(&outline(nest)) {
            let trips = middle_trips(&placed.around, frame);
            let work: f64 = trips.values().product();
            if let Some(inner) = placed.around.last().filter(|_| work > most_work) {
                (most_work, inner_trips) = (work, trips[&inner.counter]);
            }
            for access in placed.statement.accesses() {
                let mut extents: Vec<f64> =
                    counters_of(access).iter().filter_map(|counter| trips.get(counter).copied()).collect();
                // Counters that share a subscript, as in `x[i + k]`, slide over the same elements.
                extents.sort_by(|a, b| b.total_cmp(a));
                let elements: f64 = extents.iter().take(access.subscripts.len()).product();
                let bytes: &mut f64 = bytes_by_array.entry(access.array).or_default();
                *bytes = bytes.max(elements * f64::from(nest.arrays[access.array].element.bytes()));
            }
        }
        self.with_work(nest.work(frame))
            .with(Feature::ShortSizes, Shapes::of(nest).short_sizes(frame).into())
            .with(Feature::Trips, inner_trips as u64)
            .with(Feature::Footprint, bytes_by_array.values().sum::<f64>() as u64)
    }
}

/// Each loop's trip count while the loops around it are half way through.
fn middle_trips(around: &[&Loop], frame: &[u64]) -> BTreeMap<Counter, f64> {
    let (mut middles, mut trips) = (BTreeMap::new(), BTreeMap::new());
    for inner in around {
        let value = |bound: &Affine| {
            bound.evaluate(&|atom| match atom {
                Atom::Param(param) => frame.get(param.index()).map(|&word| word as i64),
                Atom::Counter(counter) => middles.get(counter).copied(),
                _ => None,
            })
        };
        let (first, last) = value(&inner.first).zip(value(&inner.last)).unwrap_or((1, UNKNOWN_TRIPS));
        middles.insert(inner.counter, first.midpoint(last));
        trips.insert(inner.counter, (last as f64 - first as f64 + 1.0).max(1.0));
    }
    trips
}
