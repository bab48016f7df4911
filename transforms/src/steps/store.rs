//! Maps a scalar onto the array element that it ends in, so that its loops can be tiled with no temporary.
//!
//! The element changes earlier than in the source. Nobody can tell, if nothing touches it from the scalar's
//! first write to the statement that stores it, and that statement runs whenever the scalar is written.

use nestwise_ir::{Access, Affine, Array, Cond, Expr, ExprKind, Statement, Type};

use crate::linear;
use crate::model::{Action, Model};
use crate::reductions::reduction;
use crate::tree::positions;

/// Returns whether any scalar was mapped.
pub fn store(model: &mut Model) -> bool {
    let mut changed = false;
    for temporary in model.private_depth.keys().copied().collect::<Vec<_>>() {
        let Some(element) = destination(model, temporary) else { continue };
        model.replace_actions(&mut |_, mut action| {
            if action.statement.target.array == temporary && is_ordered_sum(&action.statement) {
                make_certain(&mut action);
            }
            action.statement.map_accesses(&mut |access| {
                if access.array == temporary {
                    *access = element.clone();
                }
            });
            let idle = matches!(&action.statement.value.kind, ExprKind::Load(access) if *access == action.statement.target);
            if idle && action.statement.when.is_none() { Vec::new() } else { vec![action] }
        });
        changed = true;
    }
    changed
}

fn is_ordered_sum(statement: &Statement) -> bool {
    statement.value.is_sum()
        && statement.loads().contains(&&statement.target)
        && reduction(statement).is_none()
}

/// A sum that skips some terms writes its old value back instead, so that it can stay in a register.
fn make_certain(Action { domain, statement, .. }: &mut Action) {
    let (constraints, rest) = linear::conjuncts(domain);
    let mut is_direct = true;
    rest.visit(&mut |value| is_direct &= !value.is_indirect());
    let mut tests: Vec<Expr> = statement.when.take().into_iter().collect();
    if is_direct && rest != Cond::TRUE {
        tests.push(Expr { ty: Type::I32, kind: ExprKind::Test(rest) });
        *domain = linear::all_hold(constraints);
    }
    for test in tests {
        let old = Expr::load(statement.value.ty, statement.target.clone());
        statement.value = Expr::select(test, statement.value.clone(), old);
    }
}

fn destination(model: &Model, temporary: Array) -> Option<Access> {
    let depth = model.private_depth[&temporary];
    let (order, users): (Vec<usize>, _) = (
        positions(&model.source).iter().map(|position| position.leaf.action).collect(),
        model.users_of(temporary),
    );
    let span = &order[order.iter().position(|id| users.contains(id))?
        ..=order.iter().rposition(|id| users.contains(id))?];
    let (first, last) = (&model.actions[span[0]], &model.actions[span[span.len() - 1]]);
    let element = &last.statement.target;
    let (scalar, array) = (&model.nest.arrays[temporary], &model.nest.arrays[element.array]);
    let fits =
        scalar.rank() == depth && scalar.element == array.element && !model.is_temporary(element.array);
    let sums = users.iter().any(|&id| {
        model.actions[id].counters.len() > depth && model.actions[id].statement.target.array == temporary
    });
    let brackets = first.counters.len() == depth
        && first.domain == last.domain
        && first.surely_writes()
        && last.surely_writes();
    if !fits || !sums || !brackets || first.statement.target.array != temporary {
        return None;
    }
    let (stored, beyond) = linear::conjuncts(&last.domain);
    for (at, &id) in span.iter().enumerate() {
        let (domain, rest) = linear::conjuncts(&model.actions[id].domain);
        let covered = stored.iter().all(|constraint| linear::implies(&domain, constraint))
            && (beyond.as_constant().is_some() || rest == beyond);
        let accesses = model.actions[id].statement.accesses();
        let others = if at == 0 { &[] } else { &accesses[usize::from(at == span.len() - 1)..] };
        let meets = |access: &&Access| {
            let differences =
                access.subscripts.iter().zip(&element.subscripts).map(|(a, b)| a.clone() - b.clone());
            let equal: Vec<Affine> =
                differences.flat_map(|difference| [-difference.clone(), difference]).collect();
            access.array == element.array && linear::feasible(domain.iter().chain(&equal))
        };
        if (users.contains(&id) && !covered) || others.iter().any(meets) {
            return None;
        }
    }
    Some(element.clone())
}
