//! What must be true on entry for a transformed nest to give the original's results.

use serde::{Deserialize, Serialize};

use crate::{Affine, Array, Cond, Nest, Param, RowByRow, Storage, Stride, Type};

/// Generated code computes bounds and subscripts in 64 bits, which is exact for parameters below this.
pub const PARAM_LIMIT: i64 = 1 << 40;

/// Checked in the order of its fields, with arithmetic that fails the guard when it overflows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    /// Parameters used in bounds, subscripts and conditions, whose magnitude must be below [`PARAM_LIMIT`].
    /// A `U64` must not have its top bit set either.
    pub bounded: Vec<Param>,
    /// Each scan defines two more parameters, numbered on from the nest's: the least element, then the
    /// greatest. They are 0 and -1 for an empty range, and are also held to [`PARAM_LIMIT`].
    pub scans: Vec<Scan>,
    pub condition: Cond,
    /// A written extent must not meet another extent or itself. Fields of one record do not count as
    /// meeting: they have the same subscript ranges, and whole records must not meet each other.
    pub extents: Vec<Extent>,
    /// Pairs of strided arrays that may also be exactly the same: equal addresses and strides.
    /// Then the union of their subscript ranges must not meet itself.
    pub may_coincide: Vec<(Array, Array)>,
    /// What is tried when it fails. Only for code that cannot fail halfway.
    pub row_by_row: Option<RowByRow>,
}

/// Inspects a box of an index array of one or two dimensions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scan {
    pub array: Array,
    /// The least and greatest value of each subscript.
    pub ranges: Vec<(Affine, Affine)>,
    /// The elements must never decrease: they are loop bounds, so the range between them is all visited.
    pub ascending: bool,
}

impl Scan {
    /// Only neighbouring `int`s or unsigned bytes whose order does not matter do.
    pub fn runs_in_vectors(&self, nest: &Nest) -> bool {
        let info = &nest.arrays[self.array];
        let dense = Stride::Constant(info.element.bytes().into());
        let are_neighbours =
            matches!(&info.storage, Storage::Strided(strides) if strides.last() == Some(&dense));
        matches!(info.element, Type::I32 | Type::U8) && are_neighbours && !self.ascending
    }
}

/// A box around the elements of an array that the nest may touch. Watched arrays have one too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub array: Array,
    pub written: bool,
    /// When this fails, or a range is empty, nothing is touched, and the address may be anything.
    pub touched: Cond,
    /// The least and greatest value of each subscript. For an array of rows the table entries in the
    /// first range count as read, and the other ranges may mention counter 0, which is the row.
    pub ranges: Vec<(Affine, Affine)>,
    /// For an array of rows, ranges that hold those of every row. With them, rows in order need no list.
    pub across_rows: Option<Vec<(Affine, Affine)>>,
}
