//! Names the loops around a statement by what they do, so that a recipe fits nests however they are spelled.

use std::collections::BTreeMap;

use nestwise_ir::{Access, Affine, BinaryOp, Counter, ExprKind, Nest, Storage, Stride};

use crate::model::Model;
use crate::placed::Placed;
use crate::reductions::{ordered_terms, selection};
use crate::symbols::level;
use crate::tree::{self, ActionId, Grouping, Position, Tree, positions};
use crate::{LoopName, Refusal, legality, linear, normal};

/// Too few iterations to fill a vector.
const SHORT_LOOP: i64 = 7;
const HALF_VECTOR: i64 = 4;
/// Too few iterations to repay a tile, a copy or another pass over the data.
pub const FEW_TRIPS: i64 = 16;
/// Fewer operations take no longer than the addition that each iteration waits for.
const LEAST_BESIDE_SUM: usize = 6;
pub const MOST_SHUFFLED: u64 = 4;

/// An innermost loop, seen from its hottest statement. Loops are given by their depth.
pub struct Part {
    pub action: ActionId,
    pub path: Vec<usize>,
    pub loops: Vec<tree::Marks>,
    /// The loops that are not tile loops and have more than one iteration.
    pub points: Vec<usize>,
    /// Those along which the statement keeps writing one element: sums, and time.
    pub sums: Vec<usize>,
    /// The distinct accesses to the program's memory in the innermost loop, and whether each is written.
    pub accesses: Vec<(Access, bool)>,
    /// No statement has a domain of more dimensions.
    pub is_hot: bool,
    /// The most iterations of each loop that a constant bounds.
    pub trips: BTreeMap<usize, i64>,
}

pub struct Roles {
    /// The best loop to vectorize, or the innermost if none can be.
    pub lane: usize,
    pub lane_vectorizes: bool,
    /// The loop along which the lane loop's operands are used again, or else the next one out.
    pub reuse: Option<usize>,
    pub operand_reuse: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Movement {
    Still,
    Unit,
    Strided,
}

/// The hottest statement of each innermost loop, the hottest first.
pub fn parts(model: &Model, trees: &[Tree]) -> Vec<ActionId> {
    let heat = |id: ActionId| {
        let (action, target) = (&model.actions[id], &model.actions[id].statement.target);
        let outlives_iteration = model.private_depth.get(&target.array) != Some(&action.counters.len());
        (action.freedom(), outlives_iteration, action.statement.loads().len())
    };
    let mut parts = Vec::new();
    for tree in trees {
        if let Tree::Loop(_, body) = tree {
            if body.iter().all(|inner| matches!(inner, Tree::Leaf(_))) {
                parts.extend(tree.leaves().iter().rev().map(|leaf| leaf.action).max_by_key(|&id| heat(id)));
            }
            parts.extend(self::parts(model, body));
        }
    }
    parts.sort_by_key(|&id| std::cmp::Reverse(heat(id)));
    parts
}

impl Part {
    pub fn of(model: &Model, trees: &[Tree], action: ActionId) -> Option<Part> {
        let all = positions(trees);
        let position = all.iter().find(|position| position.leaf.action == action)?;
        let (placed, depth) = (Placed::at(model, position)?, position.loops.len());
        let points: Vec<usize> =
            (0..depth).filter(|&at| !position.loops[at].is_tile() && !placed.is_pinned_at(at)).collect();
        let written = &model.actions[action].statement.target.subscripts;
        let sums = |&at: &usize| {
            let counters = linear::counters_in([&position.leaf.dims[at]]);
            let moves = |index: &Affine, counter| {
                index.coefficient(counter) != 0 || (index.is_indirect() && index.mentions(counter))
            };
            !counters.into_iter().any(|counter| written.iter().any(|index| moves(index, counter)))
        };
        let freedom = model.actions[action].freedom();
        let beside = |other: &&Position| {
            other.shared_loops(position) == depth && model.actions[other.leaf.action].freedom() == freedom
        };
        let mut accesses: Vec<(Access, bool)> = Vec::new();
        for placed in all.iter().filter(beside).filter_map(|other| Placed::at(model, other)) {
            for (at, access) in placed.statement.accesses().into_iter().enumerate() {
                let in_register = model.private_depth.get(&access.array) == Some(&access.subscripts.len());
                match accesses.iter_mut().find(|known| known.0 == *access) {
                    Some(known) => known.1 |= at == 0,
                    None if in_register => {}
                    None => accesses.push((access.clone(), at == 0)),
                }
            }
        }
        let trips = points.iter().filter_map(|&at| Some((at, placed.most_trips(at)?))).collect();
        let (path, loops, sums) =
            (position.path.clone(), position.loops.clone(), points.iter().copied().filter(sums).collect());
        (!points.is_empty()).then_some(Part {
            action,
            path,
            loops,
            points,
            sums,
            accesses,
            is_hot: freedom == model.deepest(),
            trips,
        })
    }

    pub fn roles(&self, model: &Model, trees: &[Tree]) -> Roles {
        // Lanes along a skewed time loop would be legal, and far apart in memory.
        let skewed_time = |depth: usize| {
            self.sums.contains(&depth)
                && self.accesses.iter().any(|(access, written)| *written && moves(access, depth))
        };
        let mut candidates: Vec<usize> =
            self.points.iter().rev().copied().filter(|&depth| !skewed_time(depth)).collect();
        candidates.sort_by_key(|&depth| self.lane_cost(model, depth));
        let marked = self.loops.iter().position(|marks| marks.is_vector());
        let lane = marked.or_else(|| {
            candidates.into_iter().find(|&depth| self.in_whole_vectors(model, trees, depth, 1).is_ok())
        });
        let (lane_vectorizes, lane) = (lane.is_some(), lane.unwrap_or(self.points[self.points.len() - 1]));
        let shared_operands = |depth: usize| {
            let shared = |(access, written): &&(Access, bool)| {
                !written && moves(access, lane) && !moves(access, depth)
            };
            self.accesses.iter().filter(shared).count()
        };
        let others = self.points.iter().copied().filter(|depth| *depth != lane && !self.sums.contains(depth));
        let reuse = others.max_by_key(|&depth| shared_operands(depth));
        Roles {
            lane,
            lane_vectorizes,
            reuse,
            operand_reuse: reuse.is_some_and(|depth| shared_operands(depth) > 0),
        }
    }

    pub fn find(&self, name: LoopName, model: &Model, trees: &[Tree]) -> Option<usize> {
        match name {
            LoopName::Lane => Some(self.roles(model, trees).lane),
            LoopName::Reuse => self.roles(model, trees).reuse,
            LoopName::Sum => self.sums.last().copied(),
            LoopName::Inner => self.points.last().copied(),
            LoopName::Middle => self.points.iter().rev().nth(1).copied(),
            LoopName::Outer => self.points.first().copied(),
        }
    }

    /// The schedule with the loop at `depth` vectorized. Only as a last resort do its lanes take turns at a sum.
    pub fn vectorized(
        &self,
        model: &Model,
        trees: &[Tree],
        depth: usize,
        vectors: i64,
    ) -> Result<Vec<Tree>, Refusal> {
        self.in_whole_vectors(model, trees, depth, vectors).or_else(|refusal| {
            let grouping = Grouping::Vector { vectors, reduces: true };
            let is_more_than_sum =
                operations_in(model, tree::at(trees, &self.path[..=depth])) >= LEAST_BESIDE_SUM;
            let in_turns =
                is_more_than_sum.then(|| in_lockstep(model, trees, self.action, depth, grouping).ok());
            in_turns.flatten().ok_or(refusal)
        })
    }

    /// It splits reductions or the loop only if it must.
    fn in_whole_vectors(
        &self,
        model: &Model,
        trees: &[Tree],
        depth: usize,
        vectors: i64,
    ) -> Result<Vec<Tree>, Refusal> {
        let attempt = |trees: &[Tree]| {
            let with = |reduces| {
                in_lockstep(model, trees, self.action, depth, Grouping::Vector { vectors, reduces })
            };
            with(false).or_else(|refusal| match with(true)? {
                marked if sums_in_turns(model, &marked, self.action, depth) => Err(refusal),
                marked => Ok(marked),
            })
        };
        let apart = || {
            let mut trees = trees.to_vec();
            (normal::distribute_one(model, &mut trees, &self.path[..=depth]) > 1)
                .then(|| attempt(&trees).ok())?
        };
        match self.reloads_fresh_stores(model, trees, depth).then(apart) {
            Some(parted) => parted.map_or_else(|| attempt(trees), Ok),
            None => attempt(trees).or_else(|refusal| apart().ok_or(refusal)),
        }
    }

    /// Whether a statement reads what another wrote a few lanes earlier. Such a load waits for the cache.
    fn reloads_fresh_stores(&self, model: &Model, trees: &[Tree], depth: usize) -> bool {
        let all = positions(trees);
        let find = |action| {
            all.iter().find(|at| at.leaf.action == action && at.path.starts_with(&self.path[..=depth]))
        };
        let flows = model
            .dependences
            .iter()
            .filter(|flow| flow.is_flow() && flow.source.action != flow.target.action);
        depth + 1 == self.loops.len()
            && flows.into_iter().any(|flow| {
                find(flow.source.action).zip(find(flow.target.action)).is_some_and(|(from, to)| {
                    let lanes = flow.distance(&from.leaf.dims[depth], &to.leaf.dims[depth]).as_constant();
                    lanes.is_some_and(|lanes| lanes > 0) && legality::reaches(flow, from, to, depth)
                })
            })
    }

    /// About the tenths of a load that one vector iteration costs.
    fn lane_cost(&self, model: &Model, depth: usize) -> usize {
        let if_short = |depth: &usize| self.trips.get(depth).filter(|&&trips| trips <= SHORT_LOOP);
        // In a batch of small blocks, no loop is long enough to repay filling lanes one by one.
        let is_batch = self.points.iter().all(|other| *other == depth || if_short(other).is_some());
        let cost = |(access, written): &(Access, bool)| {
            let repeats = |other: usize| other != depth && !moves(access, other) && !is_batch;
            let mut others = self.points.iter().filter(|&&other| repeats(other));
            let hoisted = self.points.last().is_some_and(|&inner| repeats(inner));
            match (movement(&model.nest, access, depth), written) {
                (Movement::Still, _) => 0,
                (Movement::Unit, _) => 10,
                (Movement::Strided, false) if hoisted => 11,
                (Movement::Strided, true) if hoisted => 20,
                (Movement::Strided, false) if others.any(|other| !self.sums.contains(other)) => 15,
                (Movement::Strided, _) if let Some(apart) = shuffled(model, access, depth) => {
                    10 * (apart + 1 + usize::from(*written))
                }
                (Movement::Strided, false) => 60,
                (Movement::Strided, true) => 90,
            }
        };
        let is_dense =
            self.accesses.iter().all(|(access, _)| movement(&model.nest, access, depth) != Movement::Strided);
        let nothing_moves = self.accesses.iter().all(|(access, _)| !moves(access, depth));
        self.accesses.iter().map(cost).sum::<usize>()
            + 15 * usize::from(self.sums.contains(&depth))
            + if_short(&depth).map_or(0, |&trips| if trips >= HALF_VECTOR && is_dense { 60 } else { 200 })
            + 500 * usize::from(nothing_moves)
    }

    /// How far the loop jumps through memory. The normal form puts the loops that jump least innermost.
    pub fn reach(&self, model: &Model, depth: usize) -> usize {
        let reach = |(access, written): &(Access, bool)| {
            let outermost = access.subscripts.iter().position(|index| index.mentions(level(depth)));
            let strided = usize::from(movement(&model.nest, access, depth) == Movement::Strided);
            outermost.map_or(0, |at| access.subscripts.len() - 1 - at + strided) * (1 + usize::from(*written))
        };
        self.accesses.iter().map(reach).sum()
    }
}

fn sums_in_turns(model: &Model, trees: &[Tree], action: ActionId, depth: usize) -> bool {
    let path = tree::position_of(trees, action).path;
    positions(trees).iter().any(|position| {
        position.path.starts_with(&path[..=depth])
            && ordered_terms(&model.actions[position.leaf.action].statement).is_some()
            && selection(model, trees, position).is_some_and(|members| members.len() == 1)
    })
}

/// A division or a call counts for several.
fn operations_in(model: &Model, tree: &Tree) -> usize {
    let mut count = 0;
    for leaf in tree.leaves() {
        model.actions[leaf.action].statement.visit(&mut |expr| {
            count += match expr.kind {
                ExprKind::Binary(BinaryOp::Div, ..) | ExprKind::Call(..) => LEAST_BESIDE_SUM,
                _ => usize::from(!expr.operands().is_empty()),
            }
        });
    }
    count
}

/// The schedule with one of an action's loops jammed or vectorized, and the statements inside reordered if need be.
pub fn in_lockstep(
    model: &Model,
    trees: &[Tree],
    action: ActionId,
    depth: usize,
    grouping: Grouping,
) -> Result<Vec<Tree>, Refusal> {
    let (mut trees, Position { path, loops, .. }) = (trees.to_vec(), tree::position_of(trees, action));
    tree::marks_mut(&mut trees, &path[..=depth]).grouping = grouping;
    let check = |trees: &[Tree]| legality::check(model, &trees[path[0]..=path[0]]);
    if let Err(refusal) = check(&trees) {
        let before = trees.clone();
        (depth..loops.len()).rev().for_each(|inner| normal::order_body(model, &mut trees, &path[..=inner]));
        if trees == before || check(&trees).is_err() {
            return Err(refusal);
        }
    }
    Ok(trees)
}

pub fn moves(access: &Access, depth: usize) -> bool {
    access.subscripts.iter().any(|index| index.mentions(level(depth)))
}

/// How an access moves along a loop, away from the edges where clamps and wraps take effect.
pub fn movement(nest: &Nest, access: &Access, depth: usize) -> Movement {
    let Some((last, outer)) = access.subscripts.split_last().filter(|_| moves(access, depth)) else {
        return Movement::Still;
    };
    let info = &nest.arrays[access.array];
    let dense = match &info.storage {
        Storage::Strided(strides) | Storage::Rows(strides) => {
            strides.last() == Some(&Stride::Constant(info.element.bytes().into()))
        }
        _ => true,
    };
    let mut interior = last.clone();
    for _ in 0..4 {
        interior = interior.rewrite(&mut |atom| {
            linear::choice(atom).map(|(_, a, b)| if a.mentions(level(depth)) { a.clone() } else { b.clone() })
        });
    }
    let unit = interior.coefficient(level(depth)) == 1 && linear::is_linear_in(&interior, level(depth));
    if dense && unit && !outer.iter().any(|index| index.mentions(level(depth))) {
        Movement::Unit
    } else {
        Movement::Strided
    }
}

/// How many elements apart the lanes along a loop are, if so few that shuffles fill them from whole vectors.
pub fn shuffled(model: &Model, access: &Access, depth: usize) -> Option<usize> {
    elements_apart(&model.nest, access, level(depth))
}

pub fn elements_apart(nest: &Nest, access: &Access, counter: Counter) -> Option<usize> {
    let apart = bytes_apart(nest, access, counter)?.unsigned_abs()
        / u64::from(nest.arrays[access.array].element.bytes());
    (1..=MOST_SHUFFLED).contains(&apart).then_some(apart as usize)
}

/// From one iteration to the next, if that is a constant.
pub fn bytes_apart(nest: &Nest, access: &Access, counter: Counter) -> Option<i64> {
    let (Storage::Strided(strides) | Storage::Rows(strides)) = &nest.arrays[access.array].storage else {
        return None;
    };
    let mut bytes = 0;
    for (from_last, index) in access.subscripts.iter().rev().enumerate() {
        match strides.iter().rev().nth(from_last) {
            _ if !index.mentions(counter) => {}
            Some(Stride::Constant(stride)) if linear::is_linear_in(index, counter) => {
                bytes = index.coefficient(counter).checked_mul(*stride)?.checked_add(bytes)?;
            }
            _ => return None,
        }
    }
    Some(bytes)
}

/// From one element to another, if that is a constant.
pub fn bytes_between(nest: &Nest, from: &Access, to: &Access) -> Option<i64> {
    let [start, end] = [from, to].map(|access| &nest.arrays[access.array]);
    let (Storage::Strided(strides) | Storage::Rows(strides)) = &start.storage else { return None };
    let mut bytes = match start.record.zip(end.record) {
        Some((a, b)) if a.id == b.id && start.element == end.element => {
            i64::from(b.offset) - i64::from(a.offset)
        }
        _ => (from.array == to.array).then_some(0)?,
    };
    for (from_last, (a, b)) in from.subscripts.iter().zip(&to.subscripts).rev().enumerate() {
        match strides.iter().rev().nth(from_last) {
            _ if a == b => {}
            Some(Stride::Constant(stride)) if a.terms() == b.terms() => {
                bytes = b.offset().checked_sub(a.offset())?.checked_mul(*stride)?.checked_add(bytes)?;
            }
            _ => return None,
        }
    }
    Some(bytes)
}
