//! The sizes below which a plan loses to the original, for a caller that cannot time them.

use nestwise_ir::{Affine, Cond};

use super::Draft;
use crate::linear;
use crate::placed::Placed;
use crate::roles::FEW_TRIPS;
use crate::symbols::level;
use crate::tree::Grouping;

/// Times that a plain copy must be read.
const LEAST_REUSE: i64 = 3;

/// Whether one of the hottest statements has sums that repay adding up their lanes, and panels that repay their copy.
pub fn suffice(draft: &Draft) -> Cond {
    let is_hot =
        |at: &usize| draft.model.actions[draft.positions[*at].leaf.action].freedom() == draft.model.deepest();
    let repays = |at: usize| {
        let (position, placed) = (&draft.positions[at], &draft.placed[at]);
        let sum = position
            .loops
            .iter()
            .position(|marks| matches!(marks.grouping, Grouping::Vector { reduces: true, .. }));
        let panels = draft.plain_copies.iter().filter(|(reader, _)| *reader == at);
        let reused = panels
            .map(|(_, loops)| Cond::any(loops.iter().map(|&depth| has_trips(placed, depth, LEAST_REUSE))));
        Cond::all(reused.chain(sum.map(|depth| has_trips(placed, depth, FEW_TRIPS))))
    };
    // The statement that reads a panel speaks for the rest of its loop.
    let hot: Vec<usize> = (0..draft.positions.len()).filter(is_hot).collect();
    let same_loop = |&a: &usize, &b: &usize| {
        draft.positions[a].shared_loops(&draft.positions[b]) == draft.positions[a].loops.len()
    };
    Cond::any(hot.chunk_by(same_loop).map(|body| Cond::all(body.iter().map(|&at| repays(at)))))
}

/// By those bounds of the loop that only parameters set.
fn has_trips(placed: &Placed, depth: usize, least: i64) -> Cond {
    let lower = placed.constraints.iter().filter(|low| low.coefficient(level(depth)) == 1);
    let spans = lower.flat_map(|low| placed.constraints.iter().map(|high| low.clone() + high.clone()));
    let is_size = |span: &Affine| {
        linear::counters_in([span]).is_empty() && !span.is_indirect() && span.as_constant().is_none()
    };
    Cond::all(spans.filter(is_size).map(|span| Cond::at_most(least - 1, span)))
}
