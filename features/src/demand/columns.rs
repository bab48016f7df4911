//! What an access costs whose lanes are far apart, where its neighbours share a transposition with it.

use std::collections::BTreeSet;

use nestwise_ir::Access;
use nestwise_transforms::symbols::level;
use nestwise_transforms::{bytes_apart, bytes_between, stretches};

use super::body::Code;

/// One column's part of the vectors that are moved, and of the shuffles.
pub struct Transposition {
    pub vectors: f64,
    pub shuffles: f64,
}

/// `kin` are the body's loads if the access is one, and else its stores.
pub fn transposition(
    code: &Code,
    access: &Access,
    kin: &BTreeSet<&Access>,
    is_store: bool,
) -> Option<Transposition> {
    let (lanes, each) =
        (code.levels[code.lane()?].lanes, i64::from(code.nest.arrays[access.array].element.bytes()));
    if !code.unit.rearranges || each < 4 || access.subscripts.iter().any(|index| index.is_indirect()) {
        return None;
    }
    let mut offsets: BTreeSet<i64> =
        kin.iter().filter_map(|other| bytes_between(code.nest, access, other)).collect();
    for (depth, around) in code.levels.iter().enumerate().filter(|(_, around)| !around.is_vector()) {
        let step = bytes_apart(code.nest, access, level(depth)).unwrap_or(0);
        let copies = 0..(around.width * around.unrolled) as i64;
        offsets = copies
            .flat_map(|copy| {
                offsets.iter().filter_map(move |offset| offset.checked_add(step.checked_mul(copy)?))
            })
            .collect();
    }
    let positions: Vec<i64> =
        offsets.iter().filter(|&offset| offset % each == 0).map(|offset| offset / each).collect();
    let is_own = |stretch: &std::ops::Range<usize>| positions[stretch.clone()].contains(&0);
    let columns = stretches(&positions, lanes as i64, is_store, code.unit).into_iter().find(is_own)?.len();
    let shuffles: usize = (0..lanes.log2() as u32).map(|round| columns.next_multiple_of(1 << round)).sum();
    Some(Transposition { vectors: lanes / columns as f64, shuffles: shuffles as f64 / columns as f64 })
}
