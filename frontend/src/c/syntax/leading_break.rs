//! `if (i >= n) break;` at the top of a body is a part of the loop's condition.

use std::collections::BTreeSet;

use super::ast::{Expr, ExprKind, Loop, Stmt, StmtKind, Syntax, Variable};
use super::types::Type;
use crate::limits;

impl<'a> Loop<'a> {
    /// Moves those that test counters. The new `!` and `&&` have tokens for messages only.
    pub fn with_breaks_as_bounds(mut self) -> Loop<'a> {
        let is_bound = |inner: &Loop<'a>| {
            let is_shallow = inner.condition.as_ref().is_none_or(|test| test.depth < limits::NESTING);
            let test = inner.body.listed().get(..2).and_then(|first| break_test(&first[0]));
            is_shallow && test.is_some_and(|test| tests_counters(test, &assigned(inner)))
        };
        while is_bound(&self)
            && let StmtKind::Block(list) = &mut self.body.kind
            && let Stmt { kind: StmtKind::If(test, ..), tokens, .. } = list.remove(0)
        {
            let truth =
                |depth: usize, kind| Expr { kind, ty: Type::INT, tokens: tokens.clone(), depth: depth + 1 };
            let goes_on = truth(test.depth, ExprKind::Not(Box::new(test)));
            self.condition = Some(match self.condition.take() {
                None | Some(Expr { kind: ExprKind::Integer(1), .. }) => goes_on,
                Some(own) => {
                    truth(own.depth.max(goes_on.depth), ExprKind::And(Box::new(own), Box::new(goes_on)))
                }
            });
        }
        self
    }
}

fn break_test<'t, 'a>(stmt: &'t Stmt<'a>) -> Option<&'t Expr<'a>> {
    let StmtKind::If(test, then, None) = &stmt.kind else { return None };
    let is_plain = !Syntax::Stmt(stmt).any(&mut |node| {
        matches!(node, Syntax::Stmt(it) if it.openmp.is_some() || it.opted_out || !it.also_reads.is_empty())
    });
    (is_plain && matches!(then.unbraced().kind, StmtKind::Break) && !test.has_effect()).then_some(test)
}

fn tests_counters(test: &Expr, assigned: &BTreeSet<Variable>) -> bool {
    let moves = |node: Syntax| assigned.iter().any(|&variable| node.mentions(variable));
    let mut is_data = |node: Syntax| match node {
        Syntax::Expr(expr) if matches!(expr.kind, ExprKind::Deref(_)) => moves(node),
        Syntax::Expr(expr) => expr.ty.number().is_some_and(|ty| ty.is_float()),
        Syntax::Stmt(_) => true,
    };
    match &test.kind {
        ExprKind::Or(a, b) => tests_counters(a, assigned) && tests_counters(b, assigned),
        ExprKind::Not(inner) if matches!(inner.kind, ExprKind::Compare(..)) => {
            tests_counters(inner, assigned)
        }
        ExprKind::Compare(..) => moves(Syntax::Expr(test)) && !Syntax::Expr(test).any(&mut is_data),
        _ => false,
    }
}

fn assigned(inner: &Loop) -> BTreeSet<Variable> {
    let mut found = BTreeSet::new();
    for part in inner.repeated() {
        part.walk(&mut |node| {
            if let Some(ExprKind::Assign(_, target, _)) = node.expr_kind() {
                found.extend(target.as_variable());
            }
            true
        });
    }
    found
}
