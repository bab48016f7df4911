//! Recognizes statements that carry a value from one iteration to the next and can still be split.

use std::ops::Range;

use nestwise_ir::{Access, BinaryOp, Expr, ExprKind, MathFunction, Statement};

use crate::model::{Action, Model};
use crate::placed::Placed;
use crate::search::search_streams;
use crate::symbols::level;
use crate::tree::{self, ActionId, Grouping, Position, Threads, Tree};

/// `x = x ⊕ …`, where partial results can be combined afterwards.
#[derive(Clone, Copy)]
pub struct Reduction<'a> {
    pub combine: BinaryOp,
    /// The load of `x`.
    pub running: &'a Expr,
    /// A floating-point minimum or maximum keeps the first of equal zeros, so its parts must be consecutive.
    pub is_ordered: bool,
}

/// How two partial results become one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combiner {
    Operator(BinaryOp),
    /// `fmin` or `fmax`, which pass over NaNs. Of equal zeros they keep one by its place among the arguments.
    Library {
        function: MathFunction,
        earlier_first: bool,
    },
}

pub fn reduction(statement: &Statement) -> Option<Reduction<'_>> {
    use BinaryOp::{Add, And, Max, Min, Mul, Or, Sub, Xor};
    let target = &statement.target;
    if statement.loads().iter().filter(|access| **access == target).count() != 1 {
        return None;
    }
    let is_target = |expr: &Expr| matches!(&expr.kind, ExprKind::Load(access) if access == target);
    let (combine, running, is_ordered) = match &statement.value.kind {
        ExprKind::Binary(op @ (Min | Max), allowed, _, last)
            if last.ty.is_float() && !allowed.reassociate =>
        {
            (*op, is_target(last).then_some(&**last)?, true)
        }
        ExprKind::Call(function @ (MathFunction::Fmin | MathFunction::Fmax), allowed, arguments) => (
            if *function == MathFunction::Fmin { Min } else { Max },
            arguments.iter().find(|argument| is_target(argument))?,
            !allowed.reassociate,
        ),
        ExprKind::Binary(Add | Sub, ..) => (Add, running(&statement.value, Add, target)?, false),
        ExprKind::Binary(op @ (Mul | And | Or | Xor | Min | Max), ..) => {
            (*op, running(&statement.value, *op, target)?, false)
        }
        _ => return None,
    };
    Some(Reduction { combine, running, is_ordered })
}

fn running<'a>(expr: &'a Expr, combine: BinaryOp, target: &Access) -> Option<&'a Expr> {
    match &expr.kind {
        ExprKind::Load(access) => (access == target).then_some(expr),
        ExprKind::Binary(op, permissions, a, b) if permissions.reassociate || !expr.ty.is_float() => match op
        {
            BinaryOp::Sub if combine == BinaryOp::Add => running(a, combine, target),
            _ if *op == combine => running(a, combine, target).or_else(|| running(b, combine, target)),
            _ => None,
        },
        _ => None,
    }
}

/// The terms of a floating-point sum or product that must be taken in order, as `t` and `u` in `x = x + t - u`.
/// Lanes may still compute them together.
pub fn ordered_terms(statement: &Statement) -> Option<Vec<&Expr>> {
    let reads_target = |expr: &Expr| {
        let mut found = false;
        expr.visit(&mut |part| {
            found |= matches!(&part.kind, ExprKind::Load(access) if access.array == statement.target.array)
        });
        found
    };
    let (mut spine, mut terms) = (&statement.value, Vec::new());
    while spine.ty.is_float() && !statement.when.as_ref().is_some_and(reads_target) {
        spine = match &spine.kind {
            ExprKind::Load(access) if *access == statement.target && !terms.is_empty() => {
                return reduction(statement).is_none().then_some(terms);
            }
            ExprKind::Convert(inner) => inner,
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, _, a, b)
                if reads_target(a) != reads_target(b) =>
            {
                let (running, term) = if reads_target(a) { (a, b) } else { (b, a) };
                terms.push(&**term);
                running
            }
            _ => return None,
        };
    }
    None
}

/// The reduction that a reducing vector loop around the statement splits among lanes, and its element.
pub fn split_by_lanes(model: &Model, position: &Position) -> Option<(BinaryOp, Access)> {
    let depth = position
        .loops
        .iter()
        .position(|marks| matches!(marks.grouping, Grouping::Vector { reduces: true, .. }))?;
    reduction(&model.actions[position.leaf.action].statement).filter(|found| !found.is_ordered)?;
    split_from(model, position, depth)
}

/// The reduction into a scalar that the parallel loop around the statement splits among tasks.
pub fn split_by_tasks(model: &Model, position: &Position) -> Option<(Combiner, Access)> {
    let depth = position.loops.iter().position(|marks| marks.threads != Threads::One)?;
    let array = model.actions[position.leaf.action].statement.target.array;
    let is_scalar = model.nest.arrays[array].rank() == model.private_depth.get(&array).copied().unwrap_or(0);
    let is_parallel = position.loops[depth].threads == Threads::Parallel;
    let (operator, target) = (is_scalar && is_parallel).then(|| split_from(model, position, depth))??;
    let statement = &model.actions[position.leaf.action].statement;
    let combiner = match &statement.value.kind {
        ExprKind::Call(function, _, arguments) => Combiner::Library {
            function: *function,
            earlier_first: *reduction(statement)?.running == arguments[0],
        },
        _ => Combiner::Operator(operator),
    };
    Some((combiner, target))
}

fn split_from(model: &Model, position: &Position, depth: usize) -> Option<(BinaryOp, Access)> {
    let combine = reduction(&model.actions[position.leaf.action].statement)?.combine;
    let placed = Placed::at(model, position).filter(|placed| placed.target_stays_from(depth))?;
    Some((combine, placed.statement.target))
}

/// The *selection* that the statement is part of, if a reducing vector loop directly around it runs it as one.
///
/// A selection keeps the best so far: a minimum, a maximum, or a test and the statements under it, as in
/// an argmax. It seldom changes anything. So lanes only look whether it would, and if so it runs for each
/// in turn, which keeps C's treatment of ties, NaNs and signed zeros whatever the spelling. A search counts as
/// one, and so does a sum in order, whose lanes always take turns.
pub fn selection(model: &Model, trees: &[Tree], position: &Position) -> Option<Range<ActionId>> {
    let depth = position.loops.len().checked_sub(1)?;
    let Tree::Loop(tree::Marks { grouping: Grouping::Vector { reduces: true, .. }, .. }, body) =
        tree::at(trees, &position.path[..=depth])
    else {
        return None;
    };
    let id = position.leaf.action;
    let members =
        (0..=id).find_map(|leader| selection_from(model, leader).filter(|members| members.contains(&id)))?;
    let first = position.path[depth + 1].checked_sub(id - members.start)?;
    let in_place = |(action, tree): (ActionId, &Tree)| matches!(tree, Tree::Leaf(leaf) if leaf.action == action && leaf.dims == position.leaf.dims);
    let together = members.clone().zip(body.get(first..first + members.len())?).all(in_place);
    let stays = |action: ActionId| {
        let leaf = tree::Leaf { action, dims: position.leaf.dims.clone() };
        Placed::at(model, &Position { leaf: &leaf, ..position.clone() })
            .is_some_and(|placed| placed.target_stays_from(depth))
    };
    if model.actions[id].statement.search_test().is_some() {
        let streams = search_streams(&model.nest, &Placed::at(model, position)?.statement, level(depth));
        let is_alone = body.len() == 1 && !position.loops[..depth].iter().any(|marks| marks.is_lockstep());
        return (is_alone && streams.is_some()).then_some(id..id + 1);
    }
    let is_split = members.len() == 1 && split_by_lanes(model, position).is_some();
    (together && !is_split && members.clone().skip(usize::from(members.len() > 1)).all(stays))
        .then_some(members)
}

fn selection_from(model: &Model, leader: ActionId) -> Option<Range<ActionId>> {
    let Action { statement, domain, counters, .. } = &model.actions[leader];
    if statement.search_test().is_some() || ordered_terms(statement).is_some() {
        return Some(leader..leader + 1);
    }
    let is_under_test = |action: &&Action| {
        let tested = matches!(&action.statement.when, Some(Expr { kind: ExprKind::Load(test), .. }) if *test == statement.target);
        tested
            && action.domain == *domain
            && action.counters == *counters
            && reduction(&action.statement).is_none()
    };
    let members = leader..leader + 1 + model.actions[leader + 1..].iter().take_while(is_under_test).count();
    let compares = |expr: &Expr| {
        let mut found = false;
        expr.visit(&mut |part| {
            let written =
                |access: &Access| members.clone().any(|id| model.actions[id].statement.target == *access);
            found |= matches!(&part.kind, ExprKind::Load(access) if written(access));
        });
        found
    };
    let selects = match (&statement.when, &statement.value.kind) {
        (None, _) if members.len() > 1 => {
            let is_own = model.private_depth.get(&statement.target.array) == Some(&counters.len());
            is_own
                && model.users_of(statement.target.array).iter().all(|id| members.contains(id))
                && compares(&statement.value)
        }
        (Some(when), _) => members.len() == 1 && compares(when),
        (None, ExprKind::Binary(BinaryOp::Min | BinaryOp::Max, ..) | ExprKind::Select(..)) => {
            // A sum under a condition changes too often.
            let mut sums = false;
            statement.value.visit(&mut |part| sums |= part.is_sum() && compares(part));
            !sums && compares(&statement.value)
        }
        (None, ExprKind::Call(MathFunction::Fmin | MathFunction::Fmax, ..)) => compares(&statement.value),
        _ => false,
    };
    // Looking ahead must not trap or set errno where the source, with a newer best, would not.
    let mut harmless = true;
    let mut look = |part: &Expr| {
        harmless &= match &part.kind {
            ExprKind::Call(function, allowed, _) => {
                allowed.ignore_errno
                    || matches!(function, MathFunction::Fmin | MathFunction::Fmax)
                    || !compares(part)
            }
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, ..) => part.ty.is_float() || !compares(part),
            ExprKind::Select(test, then, otherwise) => {
                let is_plain = |arm: &Expr| {
                    let mut is_tested = false;
                    test.visit(&mut |tested| is_tested |= tested == arm);
                    is_tested
                        || matches!(arm.kind, ExprKind::Constant(_) | ExprKind::Param(_) | ExprKind::Index(_))
                };
                !compares(test) || (is_plain(then) && is_plain(otherwise))
            }
            _ => true,
        }
    };
    statement.when.as_ref().unwrap_or(&statement.value).visit(&mut look);
    (selects && harmless).then_some(members)
}
