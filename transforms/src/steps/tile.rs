//! Tiling. A second `tile` step tiles the inside of the first one's tiles.

use super::{Edit, Focus, isolate};
use crate::roles::FEW_TRIPS;
use crate::tree::{self, Grouping, Marks, Tree, position_of};

/// `sizes` are for the reuse loop, the lane loop, the outermost sum loop and all others. 0 leaves a loop whole.
pub fn tile(focus: &Focus, sizes: &[i64]) -> Edit {
    let part = Some(&focus.part).filter(|part| part.is_hot)?;
    let roles = part.roles(focus.model, focus.trees);
    let dims = &position_of(focus.trees, focus.action).leaf.dims;
    let role = |depth: usize| match depth {
        _ if Some(depth) == roles.reuse => Some(0),
        _ if depth == roles.lane => Some(1),
        _ if part.sums.contains(&depth) => (part.sums[0] == depth).then_some(2),
        _ => Some(3),
    };
    let wanted = |&depth: &usize| {
        let size = sizes[role(depth)?];
        let as_fine =
            |at: usize| part.loops[at].is_tile() && dims[at] == dims[depth] && part.loops[at].width() <= size;
        let fits_whole = part.trips.get(&depth).is_some_and(|&trips| trips <= size.min(FEW_TRIPS));
        (size > 1 && !fits_whole && !(0..depth).any(as_fine)).then_some((depth, size))
    };
    let mut tiled: Vec<(usize, i64)> = part.points.iter().filter_map(wanted).collect();
    let first = tiled.first()?.0;
    if roles.operand_reuse {
        // A panel of the shared operand is then finished with before the next is touched.
        tiled.sort_by_key(|&(depth, _)| [2, 1, 3, 0][role(depth).unwrap_or(3)]);
    }
    // Tile loops gain most outside the loops that come back to the same data.
    let comes_back =
        |depth: usize| part.sums.contains(&depth) || (roles.operand_reuse && Some(depth) == roles.reuse);
    let inside_tiles =
        part.loops[..first].iter().rposition(|marks| marks.is_tile()).map_or(0, |tile| tile + 1);
    let tops = (inside_tiles..=first).filter(|&top| top == first || comes_back(top));
    let mut last = None;
    for top in tops {
        last = focus.attempt(|trees| add_tile_loops(focus, trees, top, &tiled));
        if matches!(last, Some(Ok(_))) {
            break;
        }
    }
    last
}

fn add_tile_loops(focus: &Focus, trees: &mut Vec<Tree>, mut top: usize, tiled: &[(usize, i64)]) {
    let mut waiting = tiled.to_vec();
    while !waiting.is_empty() {
        // Loops that need no distribution go first: temporaries that distribution expands then stay within a tile.
        let path = position_of(trees, focus.action).path;
        let chain_end = top + tree::at(trees, &path[..=top]).chain_length();
        let next = waiting.iter().position(|&(depth, _)| depth < chain_end);
        let (depth, size) = waiting.remove(next.unwrap_or(0));
        let at = if next.is_some() { top } else { isolate(focus.model, trees, focus.action, top, depth) };
        let path = position_of(trees, focus.action).path;
        let subtree = tree::at_mut(trees, &path[..=at]);
        subtree.change_dims(&mut |dims| dims.insert(at, dims[depth].clone()));
        *subtree =
            Tree::Loop(Marks { grouping: Grouping::Tile(size), ..Marks::default() }, vec![subtree.clone()]);
        waiting.iter_mut().filter(|entry| entry.0 >= at).for_each(|entry| entry.0 += 1);
        top = waiting.iter().map(|entry| entry.0).fold(at + 1, usize::min);
    }
}
