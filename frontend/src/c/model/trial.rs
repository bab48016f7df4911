//! A trial runs one iteration of a loop with a placeholder for each variable, and sees what became of it.

use std::collections::{BTreeMap, BTreeSet};

use nestwise_ir::Cond;

use super::Modeller;
use crate::build::Modelled;
use crate::build::context::{Scope, cond_any};
use crate::build::induction::{Motion, Motions};
use crate::build::poly::{Poly, affine_varies};
use crate::build::value::{Index, Value};
use crate::c::syntax::ast::{ExprKind, Loop, Syntax, Variable};

impl<'t, 'a> Modeller<'t, 'a> {
    /// Leaves nothing known about the `changed` variables.
    pub(super) fn motions(&mut self, inner: &Loop<'a>, changed: &BTreeSet<Variable>) -> Modelled<Motions> {
        let mut starts = BTreeMap::new();
        for &variable in changed {
            let tested =
                inner.condition.as_ref().is_some_and(|condition| Syntax::Expr(condition).mentions(variable));
            // Following a number that is only data must not add to what the guard checks.
            let free = |known: &Index| {
                !known.poly.is_indirect() && !known.needs.iter().any(|n| cond_any(n, affine_varies))
            };
            let known = self.source.bindings.get(&variable).and_then(|binding| binding.known.clone());
            self.remember(variable, None);
            match known {
                Some(Value::Number(number))
                    if !number.index.as_ref().is_some_and(|known| tested || free(known)) => {}
                known => starts.extend(known.map(|known| (variable, known))),
            }
        }
        let trial = self.trial(inner, &starts, false)?;
        let mut motions = Motions::new();
        for (&variable, start) in &starts {
            let element_size = |modeller: &mut Self| {
                let ty = modeller.source.bindings[&variable].ty.clone();
                modeller.size_of(ty.pointee().unwrap_or(&ty))
            };
            let motion = self.motion(variable, start, &starts, &trial, element_size)?;
            motions.extend(motion.map(|motion| (variable, motion)));
        }
        starts.retain(|variable, start| {
            let small = |known: &Index| matches!(known.poly.as_constant(), Some(0 | 1));
            !motions.contains_key(variable)
                && matches!(start, Value::Number(n) if n.index.as_ref().is_some_and(small))
        });
        if starts.keys().any(|&variable| is_flipped(inner, variable)) {
            motions.extend(self.toggles(inner, starts)?);
        }
        Ok(motions)
    }

    /// For each variable, its value before and after one iteration: a placeholder, or the `actual` one.
    fn trial(
        &mut self,
        inner: &Loop<'a>,
        starts: &BTreeMap<Variable, Value>,
        actual: bool,
    ) -> Modelled<BTreeMap<Variable, (Value, Value)>> {
        let saved = (self.source.bindings.clone(), std::mem::replace(&mut self.in_trial, true));
        let mut before = starts.clone();
        for (&variable, value) in &mut before {
            let unknown = self.placeholder();
            match value {
                _ if actual => {}
                Value::Pointer(pointer) => *pointer = pointer.clone().advanced(unknown, 1.into()),
                Value::Number(number) => {
                    *number =
                        self.number(self.poly_expr(&unknown, number.expr.ty), Some(Index::exact(unknown)));
                }
                Value::Complex(_) | Value::Record(_) | Value::Void => {}
            }
            self.remember(variable, Some(value.clone()));
        }
        let in_body = self.source.assigned_in([Syntax::Stmt(&inner.body)]);
        self.within(Scope::If(Cond::TRUE), |modeller| {
            if let Some(search) = modeller.source.search.clone() {
                return modeller.try_iteration(&search);
            }
            if let Some(condition) =
                inner.condition.as_ref().filter(|condition| Syntax::Expr(condition).assigns())
            {
                condition.conjuncts().into_iter().try_for_each(|part| modeller.truth(part).map(drop))?;
            }
            if starts.keys().any(|variable| in_body.contains(variable)) {
                modeller.sequence(&[&inner.body])?;
            }
            inner.step.iter().try_for_each(|step| modeller.effect(step))
        })?;
        let after = std::mem::replace(&mut self.source.bindings, saved.0);
        self.in_trial = saved.1;
        let both = |(variable, before)| Some((variable, (before, after.get(&variable)?.known.clone()?)));
        Ok(before.into_iter().filter_map(both).collect())
    }

    /// Of these integers, which are 0 or 1 at first, those that two iterations bring back.
    fn toggles(&mut self, inner: &Loop<'a>, starts: BTreeMap<Variable, Value>) -> Modelled<Motions> {
        let once = self.trial(inner, &starts, true)?;
        let odd: BTreeMap<_, _> = once.into_iter().map(|(variable, values)| (variable, values.1)).collect();
        let twice = self.trial(inner, &odd, true)?;
        let constant = |value: &Value| match value {
            Value::Number(number) => {
                Some((Poly::from(number.index.as_ref()?.poly.as_constant()?), number.expr.ty))
            }
            _ => None,
        };
        let toggle = |(variable, (odd, again)): (Variable, (Value, Value))| {
            let ((even, ty), (odd, _)) = (constant(&again)?, constant(&odd)?);
            (again == starts[&variable]).then_some((variable, Motion::Toggle { even, odd, ty }))
        };
        // Each may depend on the others, so it is all of them or none.
        let toggles: Option<Motions> = twice.into_iter().map(toggle).collect();
        Ok(toggles.filter(|toggles| toggles.len() == odd.len()).unwrap_or_default())
    }
}

/// Whether the loop has `x = 1 - x`, `x = !x`, `x ^= 1` or the like, which is worth two more trials.
fn is_flipped(inner: &Loop, variable: Variable) -> bool {
    let mut flips = |node: Syntax| match node.expr_kind() {
        Some(ExprKind::Assign(op, target, value)) if matches!(target.kind, ExprKind::Variable(v) if v == variable) =>
        {
            let reads =
                |node: Syntax| matches!(node.expr_kind(), Some(ExprKind::Deref(_) | ExprKind::Call(..)));
            matches!(op, None | Some(nestwise_ir::BinaryOp::Xor))
                && !Syntax::Expr(value).any(&mut |node| reads(node))
        }
        _ => false,
    };
    inner.repeated().any(|part| part.any(&mut flips))
}
