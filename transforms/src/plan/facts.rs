//! Where a plan puts each statement, for whoever counts what it does.

use nestwise_ir::{Access, Affine, Cond, Counter};

use super::Draft;
use crate::tree::Position;

/// A statement's way from the source into the plan's loops.
#[derive(Clone)]
pub struct Scheduled {
    /// Those of the source's loops, outermost first, and the iterations in which it runs.
    pub counters: Vec<Counter>,
    pub domain: Cond,
    /// What each of the plan's loops counts, in those counters.
    pub dims: Vec<Affine>,
    pub panels: Vec<PanelFill>,
}

/// The copy into a panel that a statement reads.
#[derive(Clone)]
pub struct PanelFill {
    /// What the statement would read without the panel.
    pub source: Access,
    /// How many loops are around the copy.
    pub scope: usize,
}

impl Draft<'_> {
    pub(super) fn scheduled(&self) -> Vec<Scheduled> {
        let scheduled = |(at, position): (usize, &Position)| {
            let action = &self.model.actions[position.leaf.action];
            let own_fills = self.fills.iter().filter(|(reader, _)| *reader == at);
            Scheduled {
                counters: action.counters.clone(),
                domain: action.domain.clone(),
                dims: position.leaf.dims.clone(),
                panels: own_fills.map(|(_, fill)| fill.clone()).collect(),
            }
        };
        self.positions.iter().enumerate().map(scheduled).collect()
    }
}
