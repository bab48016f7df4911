//! The best so far, known only by its index: `if (v[i] < v[best]) best = i;`.
//!
//! No subscript can follow `best`. So a variable of ours keeps `v[best]`, and changes whenever `best` does.

use std::collections::BTreeSet;

use nestwise_ir::{self as ir, Comparison, Cond};

use super::Modeller;
use super::statements::may_jump;
use crate::build::Modelled;
use crate::build::entry::test;
use crate::build::value::{Pointer, Value};
use crate::c::syntax::ast::{Expr, ExprKind, Loop, Stmt, StmtKind, Syntax, Variable};

/// A statement that makes `challenger` the `best` if it wins a comparison.
struct Contest<'e, 'a> {
    comparison: Comparison,
    sides: [&'e Expr<'a>; 2],
    /// The side that has `best` where the other has `challenger`.
    held: usize,
    best: Variable,
    challenger: &'e Expr<'a>,
}

/// One that the loop's first iteration is sure to hold, and the value of its `best` before the loop.
pub struct Incumbent<'e, 'a> {
    stmt: &'e Stmt<'a>,
    start: Value,
}

impl<'a> Modeller<'_, 'a> {
    pub(super) fn incumbents<'e>(
        &self,
        inner: &'e Loop<'a>,
        changed: &BTreeSet<Variable>,
    ) -> Vec<Incumbent<'e, 'a>> {
        let incumbent = |stmt: &'e Stmt<'a>| {
            let contest = self.contest(stmt).filter(|contest| self.keeps_value(contest, inner, changed))?;
            Some(Incumbent { stmt, start: self.source.bindings.get(&contest.best)?.known.clone()? })
        };
        inner.body.listed().iter().take_while(|stmt| !may_jump(stmt)).filter_map(incumbent).collect()
    }

    /// Before a loop that runs if `entered` holds.
    pub(super) fn install(&mut self, incumbents: Vec<Incumbent<'_, 'a>>, entered: &Cond) -> Modelled<()> {
        for Incumbent { stmt, start } in incumbents {
            let Some(Contest { sides, held, best, .. }) = self.contest(stmt) else { continue };
            let kept = self.new_local("best");
            let keep = |modeller: &mut Self| {
                modeller.remember(best, Some(start));
                let value = modeller.number_of(sides[held])?;
                modeller.remember(best, None);
                modeller.store_number(&kept, value.expr).map(drop)
            };
            self.branch(test(entered.clone()), keep, |_| Ok(()))?;
            self.source.incumbents.insert(stmt.tokens.start, kept);
        }
        Ok(())
    }

    pub(super) fn challenge(&mut self, stmt: &Stmt<'a>, kept: &Pointer) -> Modelled<()> {
        let Some(contest) = self.contest(stmt) else { return self.bare_statement(stmt) };
        let new = self.number_of(contest.sides[1 - contest.held])?;
        let old = ir::Expr::load(new.expr.ty, self.element(kept, new.expr.ty)?);
        let mut sides = [old, new.expr.clone()].map(|side| side.convert(new.expr.ty.promoted()));
        sides.rotate_left(contest.held);
        let [left, right] = sides;
        let take_over = |modeller: &mut Self| {
            modeller.store_number(kept, new.expr)?;
            let index = modeller.value(contest.challenger)?;
            modeller.write(contest.best, index).map(drop)
        };
        self.branch(ir::Expr::compare(contest.comparison, left, right), take_over, |_| Ok(()))
    }

    fn contest<'e>(&self, stmt: &'e Stmt<'a>) -> Option<Contest<'e, 'a>> {
        let assignment = |stmt: &'e Stmt<'a>| match &stmt.unbraced().kind {
            StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. }) => {
                Some((target.as_variable()?, &**value))
            }
            _ => None,
        };
        let (test, (best, challenger)) = match &stmt.kind {
            StmtKind::If(test, then, None) => (test, assignment(then)?),
            _ => match assignment(stmt)? {
                (best, Expr { kind: ExprKind::Conditional(test, new, old), .. })
                    if old.as_variable() == Some(best) =>
                {
                    (&**test, (best, &**new))
                }
                _ => return None,
            },
        };
        let ExprKind::Compare(comparison, left, right) = &test.kind else { return None };
        let (sides, program) = ([&**left, &**right], self.source.program);
        let [old, new] = [best, challenger.as_variable()?].map(|variable| &program.variables[variable]);
        let held = (0..2).find(|&held| {
            let words = |side: usize| program.words(sides[side].tokens.clone());
            let before = std::iter::once("").chain(words(held));
            let is_best = |before, word| word == old.name && !matches!(before, "." | "->");
            before
                .zip(words(held))
                .map(|(before, word)| if is_best(before, word) { new.name } else { word })
                .eq(words(1 - held))
        })?;
        let is_index = old.ty.number().is_some_and(|ty| !ty.is_float()) && old.ty.number() == new.ty.number();
        let loads = Syntax::Expr(sides[held])
            .any(&mut |node| matches!(node.expr_kind(), Some(ExprKind::Deref(_))) && node.mentions(best));
        (is_index && loads && self.is_pure(test) && left.ty.number().is_some()).then_some(Contest {
            comparison: *comparison,
            sides,
            held,
            best,
            challenger,
        })
    }

    /// Whether only the contest changes the value of its held side.
    fn keeps_value(&self, contest: &Contest, inner: &Loop<'a>, changed: &BTreeSet<Variable>) -> bool {
        let program = self.source.program;
        let is_fixed = !Syntax::Expr(contest.sides[contest.held]).any(&mut |node| match node.expr_kind() {
            Some(&ExprKind::Variable(variable)) if variable != contest.best => {
                changed.contains(&variable)
                    || inner.body.tokens.contains(&(program.variables[variable].declared_at - 1))
            }
            _ => false,
        });
        let mut assignments = 0;
        let mut stores = |node: Syntax<'_, 'a>| match node {
            Syntax::Expr(Expr { kind: ExprKind::Assign(_, target, _), .. }) => {
                assignments += usize::from(target.as_variable() == Some(contest.best));
                target
                    .as_variable()
                    .is_none_or(|variable| !target.ty.is_scalar() || self.source.is_resident(variable))
            }
            Syntax::Expr(call @ Expr { kind: ExprKind::Call(..), .. }) => !self.is_pure(call),
            _ => false,
        };
        is_fixed && !inner.repeated().any(|part| part.any(&mut stores)) && assignments == 1
    }
}
