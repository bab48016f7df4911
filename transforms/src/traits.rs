//! What dependence analysis says about a nest, for its features.

use serde::{Deserialize, Serialize};

/// Fields about loops describe the hottest statement: the deepest one in the normal form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traits {
    /// Some array element is touched by more than one iteration.
    pub reuse: bool,
    /// Every dependence between iterations has a constant distance.
    pub uniform_dependences: bool,
    /// How many loops carry no dependence.
    pub parallel_loops: u32,
    pub outer_parallel: bool,
    /// The loop named `lane` can be vectorized as it stands.
    pub lane_vectorizes: bool,
    /// How many accesses move by more than one element along the lane loop.
    pub strided_accesses: u32,
    /// A loop named `reuse` exists, along which a vector operand stays the same.
    pub operand_reuse: bool,
    /// How many loops sum into one element.
    pub sum_loops: u32,
    /// The sum may be reordered.
    pub reorderable_sum: bool,
    /// The outer loop repeats sweeps over the same arrays.
    pub time_loop: bool,
    /// A bound depends on an outer counter.
    pub triangular: bool,
    /// The statement reads the array that it writes, at a distance that is not constant.
    pub pivots: bool,
    /// The step `split` has something to split.
    pub splittable: bool,
    /// How many innermost loops the normal form has.
    pub parts: u32,
}
