//! The bound on a plan's scratch memory: the size of tiles, or a share of what the nest touches.

use nestwise_ir::{Affine, Atom, Extent, Guard, Nest};

/// One worker's scratch memory may always be this large.
pub const TILE_SIZED_BYTES: i64 = 8 << 20;
/// Beyond that, the nest must touch this many times as much.
pub const TOUCHED_PER_SCRATCH: i64 = 4;

/// A box of elements.
#[derive(Clone)]
pub struct Block {
    pub element_bytes: u32,
    pub extents: Vec<Affine>,
}

/// Leaves out the dimensions that depend on data, so it errs towards too little.
pub(crate) fn touched(nest: &Nest, guard: &Guard) -> Vec<Block> {
    let is_of_data = |atom: &Atom| match atom {
        Atom::Param(param) => !nest.params.is_valid(*param),
        other => matches!(other, Atom::Counter(_) | Atom::Load(_)),
    };
    let block = |extent: &Extent| {
        let extents = extent.ranges.iter().map(|(least, greatest)| greatest.clone() - least.clone() + 1);
        Block {
            element_bytes: nest.arrays[extent.array].element.bytes(),
            extents: extents.filter(|extent| !extent.any(is_of_data)).collect(),
        }
    };
    guard.extents.iter().map(block).collect()
}
