//! The normal form: loops distributed, then ordered for unit stride.

use crate::legality;
use crate::model::{Action, Model};
use crate::roles::{Part, parts};
use crate::tree::{self, ActionId, Position, Tree, positions};

/// Temporaries are expanded along at most this many loops around the deepest statement.
const LOOPS_WORTH_FREEING: usize = 3;

/// Which statements stay in one loop although dependences would let them part.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Cohesion {
    None,
    /// Those that pass values through a scalar which would otherwise become an array.
    Temporaries,
    /// Also neighbours in an innermost loop that write in the same pattern: they share their passes over memory.
    Neighbours,
}

pub fn normal_form(model: &Model) -> Vec<Tree> {
    let mut trees = model.source.clone();
    distribute_inside(model, &mut trees, &[], Cohesion::Neighbours);
    order_for_stride(model, &mut trees);
    trees
}

/// Distributes every loop in the body at `path`, but for tile loops and the loops around them.
pub fn distribute_inside(model: &Model, trees: &mut Vec<Tree>, path: &[usize], cohesion: Cohesion) {
    for index in (0..tree::body_mut(trees, path).len()).rev() {
        let here = [path, &[index]].concat();
        let subtree = std::slice::from_ref(tree::at(trees, &here));
        if matches!(subtree, [Tree::Leaf(_)]) {
            continue;
        }
        let holds_tiles =
            positions(subtree).iter().any(|position| position.loops.iter().any(|marks| marks.is_tile()));
        let copies = if holds_tiles {
            1
        } else {
            distribute(model, trees, &here, &|a, b| coheres(model, a, b, path.len(), cohesion))
        };
        for copy in index..index + copies {
            distribute_inside(model, trees, &[path, &[copy]].concat(), cohesion);
        }
    }
}

/// Gives each strongly connected group of statements its own copy of one loop. Returns how many there are.
pub fn distribute(
    model: &Model,
    trees: &mut Vec<Tree>,
    path: &[usize],
    together: &dyn Fn(ActionId, ActionId) -> bool,
) -> usize {
    let inside: Vec<Position> =
        positions(trees).into_iter().filter(|position| position.path.starts_with(path)).collect();
    let (count, depth) = (inside.len(), path.len() - 1);
    let index_of = |action: ActionId| inside.iter().position(|position| position.leaf.action == action);
    let mut precedes: Vec<Vec<bool>> = (0..count).map(|a| (0..count).map(|b| a == b).collect()).collect();
    for dependence in &model.dependences {
        if let (Some(a), Some(b)) = (index_of(dependence.source.action), index_of(dependence.target.action)) {
            precedes[a][b] = precedes[a][b] || legality::reaches(dependence, &inside[a], &inside[b], depth);
        }
    }
    for (a, b) in (0..count).flat_map(|b| (0..b).map(move |a| (a, b))) {
        if together(inside[a].leaf.action, inside[b].leaf.action) {
            (precedes[a][b], precedes[b][a]) = (true, true);
        }
    }
    for via in 0..count {
        let onward = precedes[via].clone();
        for row in precedes.iter_mut().filter(|row| row[via]) {
            row.iter_mut().zip(&onward).for_each(|(reached, &further)| *reached |= further);
        }
    }
    let (mut waiting, mut copies): (Vec<usize>, _) = ((0..count).collect(), Vec::new());
    while let Some(&next) =
        waiting.iter().find(|&&b| waiting.iter().all(|&a| !precedes[a][b] || precedes[b][a]))
    {
        let in_group = |at: usize| precedes[next][at] && precedes[at][next];
        copies.extend(tree::at(trees, path).filter(&|action| index_of(action).is_some_and(in_group)));
        waiting.retain(|&at| !in_group(at));
    }
    let made = copies.len();
    tree::body_mut(trees, &path[..depth]).splice(path[depth]..=path[depth], copies);
    made
}

/// Distributes one loop, keeping together the statements that share a scalar.
pub fn distribute_one(model: &Model, trees: &mut Vec<Tree>, path: &[usize]) -> usize {
    distribute(model, trees, path, &|a, b| coheres(model, a, b, path.len() - 1, Cohesion::Temporaries))
}

/// Puts the body of the loop at `path` in an order that suits iterations in lockstep, if there is one.
pub fn order_body(model: &Model, trees: &mut Vec<Tree>, path: &[usize]) {
    let inside: Vec<Position> =
        positions(trees).into_iter().filter(|position| position.path.starts_with(path)).collect();
    let find = |action: ActionId| inside.iter().find(|position| position.leaf.action == action);
    let mut precedes = Vec::new();
    for dependence in &model.dependences {
        if let (Some(a), Some(b)) = (find(dependence.source.action), find(dependence.target.action)) {
            let pair = (a.path[path.len()], b.path[path.len()]);
            if pair.0 != pair.1
                && !precedes.contains(&pair)
                && legality::reaches(dependence, a, b, path.len())
            {
                precedes.push(pair);
            }
        }
    }
    let body = tree::body_mut(trees, path);
    let (mut waiting, mut ordered): (Vec<usize>, _) = ((0..body.len()).collect(), Vec::new());
    while let Some(at) = waiting.iter().position(|&b| waiting.iter().all(|&a| !precedes.contains(&(a, b)))) {
        ordered.push(body[waiting.remove(at)].clone());
    }
    if waiting.is_empty() {
        *body = ordered;
    }
}

/// Whether two actions, the first earlier in the source, should share the loop at `depth`.
fn coheres(model: &Model, first: ActionId, second: ActionId, depth: usize, cohesion: Cohesion) -> bool {
    let (a, b) = (&model.actions[first], &model.actions[second]);
    let pattern = |action: &Action| crate::linear::counters_in(&action.statement.target.subscripts);
    let innermost = || {
        let holds_loop = |other: &Action| {
            other.counters.len() > a.counters.len() && other.counters.starts_with(&a.counters)
        };
        !model.actions.iter().any(holds_loop)
    };
    if cohesion == Cohesion::Neighbours
        && (&a.counters, a.piece, pattern(a)) == (&b.counters, b.piece, pattern(b))
        && innermost()
    {
        return true;
    }
    let temporary = a.statement.target.array;
    let Some(&private) = model.private_depth.get(&temporary).filter(|&&private| private > depth) else {
        return false;
    };
    let flows = || {
        model
            .dependences
            .iter()
            .filter(|dependence| dependence.array == Some(temporary) && dependence.is_flow())
    };
    let feeds = |from: ActionId, to: ActionId| {
        flows().any(|flow| (flow.source.action, flow.target.action) == (from, to))
    };
    if cohesion == Cohesion::None || !feeds(first, second) {
        return false;
    }
    // A statement beside the loops that use a temporary goes with the nearest of them.
    match (a.counters.len() == private, b.counters.len() == private) {
        _ if depth + LOOPS_WORTH_FREEING < model.deepest() => true,
        (true, true) | (false, true) => true,
        (true, false) => (first + 1..second)
            .all(|between| !feeds(first, between) || model.actions[between].shared_loops(b) > private),
        (false, false) => {
            let is_row = model.nest.arrays[temporary].rank() > private && model.deepest() == private + 1;
            is_row || a.shared_loops(b) > private || b.freedom() <= depth + 1
        }
    }
}

/// Sorts perfectly nested loops so that those which jump furthest through memory are outermost.
pub fn order_for_stride(model: &Model, trees: &mut Vec<Tree>) {
    let mut settled: Vec<Vec<usize>> = Vec::new();
    for action in parts(model, trees) {
        let Some(mut part) = Part::of(model, trees, action) else { continue };
        let depths = 0..part.loops.len() - 1;
        for depth in depths.clone().flat_map(|_| depths.clone()) {
            let path = &part.path[..=depth];
            let wanted =
                part.reach(model, depth) < part.reach(model, depth + 1) && part.points.contains(&(depth + 1));
            if !wanted
                || settled.iter().any(|other| other.starts_with(path))
                || tree::at(trees, path).chain_length() < 2
            {
                continue;
            }
            let mut swapped = trees.clone();
            tree::at_mut(&mut swapped, path).permute(depth, &[1, 0]);
            if legality::check(model, &swapped[path[0]..=path[0]]).is_ok()
                && let Some(reordered) = Part::of(model, &swapped, action)
            {
                (*trees, part) = (swapped, reordered);
            }
        }
        settled.push(part.path);
    }
}
