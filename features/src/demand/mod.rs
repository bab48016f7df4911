//! What a plan, or the original, demands of the machine at given sizes: a count of each [`Term`].
//!
//! A [`Sketch`] is made once, and then counts in microseconds at any sizes. It takes the statements of one loop
//! body together, and their domain as a box with the same number of points.

mod body;
mod chains;
mod columns;
mod count;
mod host;
mod instructions;
mod loops;
mod planned;
mod references;
mod term;
mod traffic;

use nestwise_ir::Affine;
use nestwise_transforms::Block;

use self::body::Body;
pub use self::host::HostCompiler;
pub use self::planned::Generated;
pub use self::term::{Resource, Term};

/// How often each term occurs in one part of a nest. Parts run one after the other.
pub type Counts = [f64; Term::COUNT];

#[derive(Default)]
pub struct Sketch {
    bodies: Vec<Body>,
    /// Loops are numbered from 1; 0 is the whole nest.
    loop_count: usize,
    param_count: usize,
    array_count: usize,
    /// What the guard does, and all else that is done once: each term, as often as the product of the extents.
    preparations: Vec<(Term, Vec<Affine>)>,
    scratch: Vec<Block>,
    /// What bounds the scratch memory, if anything does.
    touched: Option<Vec<Block>>,
}

/// One entry of a nest.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub frame: &'a [u64],
    /// The sizes stand for others near them, so no remainder of a long loop is known.
    pub is_rough: bool,
    pub threads: usize,
    pub data: Data,
}

/// What sizes do not tell.
#[derive(Clone, Copy, PartialEq)]
pub struct Data {
    /// The share of conditions that let a whole loop run.
    pub density: f64,
    /// The iterations of a loop whose bounds are read from an array.
    pub row_length: f64,
    /// The rows of tables do not follow each other in memory, so the guard has to sort them.
    pub has_scattered_rows: bool,
}

impl Data {
    pub const DENSE: Data = Data { density: 1.0, row_length: 16.0, has_scattered_rows: false };
    pub const SPARSE: Data = Data { density: 0.02, row_length: 3.0, ..Data::DENSE };
    pub const SCATTERED: Data = Data { has_scattered_rows: true, ..Data::DENSE };
}

impl Sketch {
    pub fn inspects_rows(&self) -> bool {
        self.preparations.iter().any(|(term, _)| *term == Term::OrderedRows)
    }

    pub fn depends_on_data(&self) -> bool {
        self.bodies.iter().any(|body| body.skipped_from.is_some() || body.domain.is_indirect())
    }
}
