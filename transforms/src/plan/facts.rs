//! What a plan does with each statement, for whoever predicts its cost.

use nestwise_ir::{Access, Affine};

use super::{Draft, Plan};
use crate::legality::reaches;
use crate::model::Model;
use crate::placed::Placed;
use crate::roles::{self, Movement};
use crate::tree::{Grouping, Marks, Position, positions};

/// A statement in its place.
pub struct Scheduled {
    pub placed: Placed,
    /// Outermost first.
    pub loops: Vec<Marks>,
    /// What each of those loops counts, in the counters of the source.
    pub dims: Vec<Affine>,
    /// Its index in the body of the nest, and then in that of each loop.
    pub path: Vec<usize>,
    /// No statement has more dimensions.
    pub is_deepest: bool,
    /// It is not tiled, interchanged or jammed, but in a single loop, where that changes no reuse.
    pub keeps_order: bool,
    /// For each panel that it reads and that is not transposed, the loops that use the panel again.
    pub plain_panels: Vec<Vec<usize>>,
}

impl Scheduled {
    /// Whether all of its loops are also around `other`.
    pub fn has_its_loops_around(&self, other: &Scheduled) -> bool {
        other.path.starts_with(&self.path[..self.loops.len()])
    }
}

impl Draft<'_> {
    pub(super) fn scheduled(&self) -> Vec<Scheduled> {
        let scheduled = |(at, position): (usize, &Position)| Scheduled {
            placed: self.placed[at].clone(),
            loops: position.loops.clone(),
            dims: position.leaf.dims.clone(),
            path: position.path.clone(),
            is_deepest: self.model.actions[position.leaf.action].freedom() == self.model.deepest(),
            keeps_order: keeps_order(self.model, position),
            plain_panels: self
                .plain_copies
                .iter()
                .filter(|copy| copy.0 == at)
                .map(|copy| copy.1.clone())
                .collect(),
        };
        self.positions.iter().enumerate().map(scheduled).collect()
    }
}

impl Plan {
    /// Of an access to one of the source's arrays, along a loop.
    pub fn movement(&self, access: &Access, depth: usize) -> Movement {
        roles::movement(&self.model, access, depth)
    }

    /// How many elements it moves by, if few enough to load whole vectors and shuffle them.
    pub fn shuffled(&self, access: &Access, depth: usize) -> Option<usize> {
        roles::shuffled(&self.model, access, depth)
    }

    /// Whether, among these statements, an iteration of a loop needs a value from the one before.
    pub fn carries(&self, statements: &[usize], depth: usize) -> bool {
        let all = positions(&self.trees);
        let find =
            |action| statements.iter().map(|&at| &all[at]).find(|position| position.leaf.action == action);
        self.model.dependences.iter().filter(|flow| flow.is_flow()).any(|flow| {
            find(flow.source.action).zip(find(flow.target.action)).is_some_and(|(from, to)| {
                let distance = flow.distance(&from.leaf.dims[depth], &to.leaf.dims[depth]);
                flow.source.action >= flow.target.action
                    && reaches(flow, from, to, depth)
                    && flow.allows([&(distance - 1)])
            })
        })
    }
}

fn keeps_order(model: &Model, position: &Position) -> bool {
    let counters = &model.actions[position.leaf.action].counters;
    let is_jammed = position.loops.iter().any(|marks| matches!(marks.grouping, Grouping::Jam(_)));
    // A tile loop right around its own points changes no order.
    let mut dims = position.leaf.dims.clone();
    dims.dedup();
    let either_way = |(dim, &counter): (&Affine, &nestwise_ir::Counter)| {
        [dim.clone(), -dim.clone()].contains(&Affine::from(counter))
    };
    let in_order = dims.len() == counters.len() && dims.iter().zip(counters).all(either_way);
    counters.len() <= 1 || in_order && !is_jammed
}
