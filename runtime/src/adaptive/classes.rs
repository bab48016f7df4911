//! The classes of a nest's entries. Each has its own timings and code.

use std::collections::BTreeSet;
use std::hash::Hasher;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use cranelift_entity::EntityRef;
use nestwise_features::{Shapes, size_class};
use nestwise_ir::{Atom, Nest, Node};
use rustc_hash::FxHasher;

/// More than there are size classes, so that no class is near one of another shape.
const CLASSES_PER_SHAPE: u8 = 32;

/// A class is a shape, by which sizes are short, and then a size class.
pub(super) struct Classes {
    shapes: Shapes,
    /// The words of a frame that the loops' bounds read.
    bound_words: Vec<usize>,
    /// The last entry's class, below a hash of those words. Counting the work anew would cost a short entry a tenth of its time.
    last: AtomicU64,
}

impl Classes {
    pub(super) fn of(nest: &Nest) -> Classes {
        let mut words = BTreeSet::new();
        let mut note = |atom: &Atom| {
            if let Atom::Param(param) = atom {
                words.insert(param.index());
            }
        };
        nest.visit(&mut |node, _| {
            if let Node::Loop(inner) = node {
                inner.first.visit(&mut note);
                inner.last.visit(&mut note);
            }
        });
        Classes {
            shapes: Shapes::of(nest),
            bound_words: words.into_iter().collect(),
            last: AtomicU64::new(0),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.shapes.kinds() * usize::from(CLASSES_PER_SHAPE)
    }

    pub(super) fn of_entry(&self, frame: &[u64], work: f64) -> u8 {
        self.shapes.short_sizes(frame) * CLASSES_PER_SHAPE + size_class(work)
    }

    /// The same, but it asks for the work only if the bounds differ from the last entry's.
    pub(super) fn of_next_entry(&self, frame: &[u64], work: impl FnOnce() -> f64) -> u8 {
        let mut hasher = FxHasher::default();
        self.bound_words.iter().for_each(|&word| hasher.write_u64(frame[word]));
        // Never zero, which stands for no entry.
        let (key, last) = (hasher.finish() >> u8::BITS | 1, self.last.load(Relaxed));
        if last >> u8::BITS == key {
            return last as u8;
        }
        let class = self.of_entry(frame, work());
        self.last.store(key << u8::BITS | u64::from(class), Relaxed);
        class
    }
}

pub(super) fn has_no_more_work(class: u8, than: u8) -> bool {
    class % CLASSES_PER_SHAPE <= than % CLASSES_PER_SHAPE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_work_is_counted_again_only_when_a_bound_changes() {
        let text = "param p0: i64
            param p1: f64
            array a0: f64 strided(8) live
            counter c0: step 1
            for c0 = 0 to p0 - 1 { a0[c0] = p1 }";
        let nest: Nest = text.parse().unwrap();
        let (classes, mut counts) = (Classes::of(&nest), Vec::new());
        for frame in [[0, 0, 0], [900, 1, 64], [900, 2, 128], [5, 2, 128], [900, 2, 128]] {
            let (work, mut is_counted) = (nest.work(&frame).max(1.0), false);
            let class = classes.of_next_entry(&frame, || {
                is_counted = true;
                work
            });
            assert_eq!(class, classes.of_entry(&frame, work));
            counts.push(is_counted);
        }
        assert_eq!(counts, [true, true, false, true, true]);
    }
}
