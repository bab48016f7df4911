//! What an innermost loop asks the cache for ahead of time.
//!
//! A processor follows long runs of memory by itself, but is late at the start of each row, and down a column. So a
//! loop along rows asks for the same columns of the rows that it takes next, and a loop down a column for later rows.

use std::collections::BTreeMap;

use nestwise_ir::{Access, Affine, Nest, Statement, Storage, Stride};

use super::records_ahead::record_step;
use super::{Item, Plan};
use crate::LINE_BYTES;
use crate::symbols::{later, level};

/// Down a column.
const ROWS_AHEAD: i64 = 16;
/// For one access. More would fill the queue of misses.
const MOST_LINES: usize = 32;

/// One request in each round of the innermost loop.
pub struct Prefetch {
    /// In the counters of the loops, each at the start of its group. It may be outside its array.
    pub element: Access,
    /// A line lasts for several rounds, so those take turns among this many rows of the loop around: a power of two.
    pub turns: i64,
}

/// `widths` has the iterations in a group of each loop around the statements.
pub fn prefetches<'a>(
    nest: &Nest,
    statements: impl IntoIterator<Item = &'a Statement>,
    widths: &[i64],
) -> Vec<Prefetch> {
    let Some(inner) = widths.len().checked_sub(1) else { return Vec::new() };
    let mut leaders: BTreeMap<_, (usize, &Access)> = BTreeMap::new();
    let is_in_row = |access: &&Access| widths[inner] == 1 || record_step(nest, access, inner).is_none();
    for access in statements.into_iter().flat_map(Statement::accesses).filter(is_in_row) {
        let Some(along) = loop_to_run_ahead(nest, access, inner) else { continue };
        // Of neighbours that the loops pass one after the other, only the first finds its line missing.
        let moves = |index: &Affine| [along, inner].iter().any(|&depth| index.mentions(level(depth)));
        let stream = access.map(&mut |index| index.clone() - if moves(index) { index.offset() } else { 0 });
        let lead = |access: &Access| -> Vec<i64> {
            let indices = access.subscripts.iter();
            indices
                .map(|index| index.offset().saturating_mul(index.coefficient(level(along)).signum()))
                .collect()
        };
        let leader = &mut leaders.entry(stream).or_insert((along, access)).1;
        if lead(access) > lead(leader) {
            *leader = access;
        }
    }
    leaders.into_values().flat_map(|(along, access)| lines_ahead(nest, access, along, widths)).collect()
}

impl Plan {
    pub(crate) fn has_rows_to_prefetch(&self) -> bool {
        fn has_any(nest: &Nest, items: &[Item], depth: usize) -> bool {
            let in_loop = |item: &Item| matches!(item, Item::Loop(_, body) if has_any(nest, body, depth + 1));
            if items.iter().any(|item| matches!(item, Item::Loop(..))) {
                return items.iter().any(in_loop);
            }
            let statements = items.iter().flat_map(Item::statements).map(|placed| &placed.statement);
            !prefetches(nest, statements, &vec![1; depth]).is_empty()
        }
        has_any(&self.nest, &self.body, 0)
    }
}

/// Any other address would take a load, which might fault.
pub(super) fn has_computed_address(nest: &Nest, access: &Access) -> bool {
    matches!(nest.arrays[access.array].storage, Storage::Strided(_))
        && access.subscripts.iter().all(Affine::is_linear)
}

/// The loop that takes the access to other rows, if that is the innermost or the one around it.
fn loop_to_run_ahead(nest: &Nest, access: &Access, inner: usize) -> Option<usize> {
    let changes_row = |&depth: &usize| step_within_line(nest, access, depth).is_none();
    match step_within_line(nest, access, inner) {
        _ if !has_computed_address(nest, access) => None,
        Some(0) => None,
        Some(_) => inner.checked_sub(1).filter(changes_row),
        None => Some(inner),
    }
}

/// By how many bytes an iteration of the loop moves it, if that is known to be at most a line.
fn step_within_line(nest: &Nest, access: &Access, depth: usize) -> Option<i64> {
    let Storage::Strided(strides) = &nest.arrays[access.array].storage else { return None };
    let mut bytes = 0_i64;
    for (index, stride) in access.subscripts.iter().zip(strides) {
        match (index.coefficient(level(depth)), stride) {
            (0, _) => {}
            (factor, Stride::Constant(stride)) => {
                bytes = bytes.saturating_add(factor.saturating_mul(*stride))
            }
            (_, Stride::Param(_)) => return None,
        }
    }
    Some(bytes.saturating_abs()).filter(|bytes| *bytes <= LINE_BYTES)
}

/// One for each line that a later group of iterations touches in a round.
fn lines_ahead(nest: &Nest, access: &Access, along: usize, widths: &[i64]) -> Vec<Prefetch> {
    let inner = widths.len() - 1;
    let rounds_in_line = match step_within_line(nest, access, inner) {
        Some(bytes @ 1..) if widths[inner].count_ones() == 1 => LINE_BYTES / (bytes * widths[inner]),
        _ => 1,
    };
    let turns = 1 << rounds_in_line.clamp(1, widths[along]).ilog2();
    let distance = if along == inner { ROWS_AHEAD.max(widths[inner]) } else { widths[along] };

    let mut elements = vec![later(access, along, distance)];
    for (depth, &width) in widths.iter().enumerate() {
        let apart = match step_within_line(nest, access, depth) {
            Some(0) => continue,
            Some(bytes) => LINE_BYTES / bytes,
            None if depth == along => turns,
            None => 1,
        };
        let offsets = (0..width).step_by(apart as usize);
        elements =
            offsets.flat_map(|offset| elements.iter().map(move |it| later(it, depth, offset))).collect();
        elements.truncate(MOST_LINES);
    }
    elements.into_iter().map(|element| Prefetch { element, turns }).collect()
}
