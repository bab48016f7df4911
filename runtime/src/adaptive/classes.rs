//! The classes of a nest's entries. Each has its own timings and code.

use nestwise_features::{Shapes, size_class};
use nestwise_ir::Nest;

/// More than there are size classes, so that no class is near one of another shape.
const CLASSES_PER_SHAPE: u8 = 32;

/// A class is a shape, by which sizes are short, and then a size class.
pub(super) struct Classes(Shapes);

impl Classes {
    pub(super) fn of(nest: &Nest) -> Classes {
        Classes(Shapes::of(nest))
    }

    pub(super) fn count(&self) -> usize {
        self.0.kinds() * usize::from(CLASSES_PER_SHAPE)
    }

    pub(super) fn of_entry(&self, frame: &[u64], work: f64) -> u8 {
        self.0.short_sizes(frame) * CLASSES_PER_SHAPE + size_class(work)
    }
}

pub(super) fn has_no_more_work(class: u8, than: u8) -> bool {
    class % CLASSES_PER_SHAPE <= than % CLASSES_PER_SHAPE
}
