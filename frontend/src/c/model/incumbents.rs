//! The best so far, known only by its index or its address: `if (v[i] < v[best]) best = i;`.
//!
//! No subscript can follow `best`. So a variable of ours keeps `v[best]`, and changes whenever `best` does.

use std::collections::BTreeSet;

use nestwise_ir::{self as ir, Cond};

use super::Modeller;
use super::contest::{Contest, challenger_of};
use crate::build::Modelled;
use crate::build::entry::test;
use crate::build::integers::plain;
use crate::build::value::{Base, Pointer, Value};
use crate::c::syntax::ast::{Expr, ExprKind, Stmt, Variable};

/// Nodes that start at the same token differ in depth.
type ExprId = (usize, usize);

fn id(expr: &Expr) -> ExprId {
    (expr.tokens.start, expr.depth)
}

/// A [`Contest`] in a loop that is being modelled.
#[derive(Clone)]
pub struct Incumbent {
    best: Variable,
    kept: Pointer,
    held: Vec<ExprId>,
    rival: ExprId,
    rival_value: Option<ir::Expr>,
    update: ExprId,
}

impl<'a> Modeller<'_, 'a> {
    /// Each with the value of its `best` before the loop.
    pub(super) fn contests<'e>(
        &self,
        stmt: &'e Stmt<'a>,
        changed: &BTreeSet<Variable>,
    ) -> Vec<(Contest<'e, 'a>, Value)> {
        let region = self.source.region;
        let is_whole_nest = !region.standalone && std::ptr::eq(region.statements, std::slice::from_ref(stmt));
        let with_start = |&best: &Variable| {
            let start = self.source.bindings.get(&best)?.known.clone()?;
            // Such a pointer is a number here, which only the program can use again.
            let is_usable = is_whole_nest || !matches!(start, Value::Pointer(_));
            Some((self.contest(stmt.as_loop()?, best, changed).filter(|_| is_usable)?, start))
        };
        changed.iter().filter_map(with_start).collect()
    }

    /// Before a loop that runs if `entered` holds.
    pub(super) fn install(
        &mut self,
        contests: Vec<(Contest<'_, 'a>, Value)>,
        entered: &Cond,
    ) -> Modelled<()> {
        for (Contest { best, held, rival, update }, start) in contests {
            let kept = self.new_local("best");
            self.store_if_pointer(best, &start)?;
            let keep = |modeller: &mut Self| {
                modeller.remember(best, Some(start));
                let value = modeller.number_of(held[0])?;
                modeller.remember(best, None);
                modeller.store_number(&kept, value.expr).map(drop)
            };
            self.branch(test(entered.clone()), keep, |_| Ok(()))?;
            let (held, rival, update) = (held.into_iter().map(id).collect(), id(rival), id(update));
            self.source.incumbents.push(Incumbent { best, kept, held, rival, rival_value: None, update });
        }
        Ok(())
    }

    pub(super) fn held_value(&mut self, expr: &Expr<'a>) -> Modelled<Option<Value>> {
        let holder = self.source.incumbents.iter().find(|incumbent| incumbent.held.contains(&id(expr)));
        let Some((kept, ty)) = holder.map(|it| it.kept.clone()).zip(expr.ty.number()) else {
            return Ok(None);
        };
        let value = ir::Expr::load(ty, self.element(&kept, ty)?);
        Ok(Some(Value::Number(self.number(value, None))))
    }

    pub(super) fn note_rival(&mut self, expr: &Expr, value: &Value) {
        if let Value::Number(number) = value {
            for incumbent in self.source.incumbents.iter_mut().filter(|it| it.rival == id(expr)) {
                incumbent.rival_value = Some(number.expr.clone());
            }
        }
    }

    pub(super) fn updated_by(&self, assignment: &Expr) -> Option<usize> {
        self.source.incumbents.iter().position(|incumbent| incumbent.update == id(assignment))
    }

    /// Assigns `value` to the `best` of this incumbent.
    pub(super) fn challenge(&mut self, at: usize, value: &Expr<'a>) -> Modelled<()> {
        let Incumbent { best, kept, rival_value, .. } = self.source.incumbents[at].clone();
        if let ExprKind::Conditional(test, then, otherwise) = &value.kind {
            let truth = self.truth(test)?;
            return self.branch(truth, |it| it.challenge(at, then), |it| it.challenge(at, otherwise));
        } else if value.as_variable() == Some(best) {
            return Ok(());
        }
        let ty = &self.source.program.variables[best].ty;
        let new = self.converted_value(value, ty)?;
        let is_converted = |challenger| self.source.program.variables[challenger].ty.number() != ty.number();
        if let (Value::Number(index), true) = (&new, challenger_of(value, ty).is_some_and(is_converted)) {
            let exact = self.exact(index).ok_or_else(|| self.blocked("is not affine", None))?;
            self.assume_all(&exact.needs)?;
        }
        let rival = rival_value.ok_or_else(|| self.blocked("is not compared first", None))?;
        self.store_number(&kept, rival)?;
        self.store_if_pointer(best, &new)?;
        self.write(best, new).map(drop)
    }

    fn store_if_pointer(&mut self, best: Variable, value: &Value) -> Modelled<()> {
        let Value::Pointer(pointer) = value else { return Ok(()) };
        let base = self.address(&pointer.base.clone().into());
        let base = base.ok_or_else(|| self.blocked("points where the nest cannot name", None))?;
        self.assume_all(&pointer.needs)?;
        let address = plain(ir::BinaryOp::Add, base, self.poly_expr(&pointer.offset(), ir::Type::U64));
        self.source.stored_pointers.insert(best);
        self.store_number(&Base::Copy(best).into(), address).map(drop)
    }
}
