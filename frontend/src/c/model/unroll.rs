//! Short loops over the components of a small array: the three of a vector, or the directions of a lattice.
//!
//! Likewise those over the neighbours of one point. They are run here, iteration by iteration, so that the array's elements become scalars or constants and
//! the loop around them is the innermost.

use super::Modeller;
use crate::arithmetic;
use crate::build::Modelled;
use crate::build::context::Scope;
use crate::c::syntax::ast::{Expr, ExprKind, Loop, Stmt, Syntax, Variable};
use crate::c::syntax::types::{Length, Type};

const MOST_TRIPS: i64 = 9;
/// A loop over a table of constants gains more, and may be modelled no other way.
const MOST_TRIPS_OVER_TABLE: i64 = 27;
const WINDOW: i64 = 3;
const SMALL_ARRAY: i64 = 64;

impl<'t, 'a> Modeller<'t, 'a> {
    /// Notes, for the next pass, that a loop with so many iterations is better unrolled.
    pub(super) fn consider_unrolling(&mut self, stmt: &Stmt<'a>, trips: Option<i64>) {
        let is_inner = self.context.scopes.iter().any(|scope| matches!(scope, Scope::Loop { .. }));
        let all_suit = !Syntax::Stmt(stmt).any(&mut |node| match node {
            Syntax::Stmt(stmt) => {
                stmt.openmp.is_some() || stmt.as_loop().is_some_and(|inner| self.most_trips(inner).is_none())
            }
            Syntax::Expr(_) => false,
        });
        let most = stmt.as_loop().and_then(|inner| self.most_trips(inner));
        if self.reshapes
            && is_inner
            && all_suit
            && !self.in_trial
            && trips.zip(most).is_some_and(|(trips, most)| trips <= most)
        {
            self.lessons.unrolled.insert(stmt.tokens.start);
        }
    }

    /// How many iterations are worth unrolling, if the loop picks from a small array or reads one window.
    fn most_trips(&self, inner: &Loop<'a>) -> Option<i64> {
        let counters = self.source.assigned_in(inner.step.iter().map(Syntax::Expr));
        let mut most = None;
        Syntax::Stmt(&inner.body).walk(&mut |node| {
            if let Some((array, index)) = node.expr_kind().and_then(subscript)
                && counters.iter().any(|&counter| Syntax::Expr(index).mentions(counter))
            {
                let whole = std::iter::successors(Some(array), |row| {
                    subscript(&row.kind).map(|outer| outer.0).filter(|_| matches!(row.ty, Type::Array(..)))
                });
                most = most.max(whole.last().and_then(|whole| match whole.kind {
                    ExprKind::Variable(variable) if self.is_table(variable) => Some(MOST_TRIPS_OVER_TABLE),
                    _ => elements(&whole.ty).filter(|&count| count <= SMALL_ARRAY).map(|_| MOST_TRIPS),
                }));
            }
            true
        });
        most.or(reads_one_window(inner).then_some(WINDOW))
    }

    /// Whether unrolled loops may be picking from an array of this length.
    pub(super) fn has_components(&self, length: i64) -> bool {
        length <= MOST_TRIPS && !self.lessons.unrolled.is_empty()
    }

    pub(super) fn is_table(&self, variable: Variable) -> bool {
        let info = &self.source.program.variables[variable];
        info.is_const() && matches!(info.ty, Type::Array(..)) && info.initializer.is_some()
    }

    /// The loop's first statement has been run.
    pub(super) fn unroll(&mut self, inner: &Loop<'a>, condition: &Expr<'a>) -> Modelled<()> {
        for _ in 0..=MOST_TRIPS_OVER_TABLE {
            match arithmetic::constant(&self.truth(condition)?) {
                Some(0) => return Ok(()),
                Some(_) => self.sequence(&[&inner.body])?,
                None => break,
            }
            inner.step.iter().try_for_each(|step| self.effect(step))?;
        }
        Err(self.too_large("cannot be unrolled"))
    }
}

/// Whether it stores nothing, and loads at one place only. A convolution has two, and keeps its loops for tiling.
fn reads_one_window(inner: &Loop) -> bool {
    let (mut loads, mut stores) = (0, false);
    Syntax::Stmt(&inner.body).walk(&mut |node| {
        match node {
            Syntax::Expr(Expr { kind: ExprKind::Deref(_), ty, .. }) => {
                loads += usize::from(ty.number().is_some())
            }
            Syntax::Expr(Expr { kind: ExprKind::Assign(_, target, _), .. }) => {
                stores |= target.root_variable().is_none()
            }
            _ => {}
        }
        true
    });
    loads == 1 && !stores
}

/// The two parts of `array[index]`.
fn subscript<'e, 'a>(kind: &'e ExprKind<'a>) -> Option<(&'e Expr<'a>, &'e Expr<'a>)> {
    let ExprKind::Deref(address) = kind else { return None };
    if let ExprKind::Binary(_, array, index) = &address.kind { Some((array, index)) } else { None }
}

fn elements(ty: &Type) -> Option<i64> {
    match ty {
        Type::Array(element, Length::Fixed(length)) if element.is_scalar() => Some(*length),
        Type::Array(element, Length::Fixed(length)) => elements(element)?.checked_mul(*length),
        _ => None,
    }
}
