//! Replaces a scalar that only names an array element, for the loops inside, by that element.
//!
//! People hoist `a = x[i][k]` out of an inner loop by hand. Left so, the scalar would need a buffer as soon as
//! loops are tiled or interchanged, and recipes learned on the plain spelling would not fit.

use nestwise_ir::{Affine, Array, ExprKind};

use crate::linear;
use crate::model::Model;
use crate::tree::{self, ActionId, Tree, position_of};

pub fn forward_loads(model: &mut Model) {
    for temporary in model.private_depth.keys().copied().collect::<Vec<_>>() {
        let Some(writer) = forwardable(model, temporary) else { continue };
        let value = model.actions[writer].statement.value.clone();
        model.replace_actions(&mut |id, mut action| {
            action.statement.visit_mut(&mut |expr| {
                if matches!(&expr.kind, ExprKind::Load(access) if access.array == temporary) {
                    *expr = value.clone();
                }
            });
            (id != writer).then_some(action).into_iter().collect()
        });
    }
}

/// The scalar's only writer, if the element that it loads is unchanged wherever the scalar is read.
fn forwardable(model: &Model, temporary: Array) -> Option<ActionId> {
    let (writers, readers): (Vec<ActionId>, Vec<ActionId>) = model
        .users_of(temporary)
        .into_iter()
        .partition(|&id| model.actions[id].statement.target.array == temporary);
    let [writer] = writers[..] else { return None };
    let (action, depth) = (&model.actions[writer], model.private_depth[&temporary]);
    let ExprKind::Load(element) = &action.statement.value.kind else { return None };
    let (needs, rest) = linear::conjuncts(&action.domain);
    let is_plain = action.surely_writes()
        && !model.is_temporary(element.array)
        && action.counters.len() == depth
        && action.statement.target.subscripts.len() == depth
        && rest.as_constant().is_some()
        && !element.subscripts.iter().any(Affine::is_indirect);
    let follows = |&id: &ActionId| {
        let known = linear::conjuncts(&model.guarded_domain(id)).0;
        model.actions[id].shared_loops(action) == depth
            && needs.iter().all(|need| linear::implies(&known, need))
    };
    let is_inside = |&id: &ActionId| model.actions[id].counters.len() > depth;
    if depth == 0 || !is_plain || !readers.iter().all(follows) || !readers.iter().any(is_inside) {
        return None;
    }
    let path = position_of(&model.source, writer).path;
    let Tree::Loop(_, body) = tree::at(&model.source, &path[..depth]) else { return None };
    let places: Vec<usize> = readers.iter().map(|&id| position_of(&model.source, id).path[depth]).collect();
    let span = &body[path[depth]..=path[depth].max(*places.iter().max()?)];
    let writes = |id: ActionId| model.actions[id].statement.target.array == element.array;
    let is_overwritten = span.iter().flat_map(Tree::leaves).any(|leaf| writes(leaf.action));
    (!is_overwritten && places.iter().all(|&place| place > path[depth])).then_some(writer)
}
