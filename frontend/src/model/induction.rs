//! Variables that move in step with a loop: counters, bumped pointers, and buffers that take turns.
//!
//! A trial runs one iteration with a placeholder for each variable, and sees what became of it.

use std::collections::{BTreeMap, BTreeSet};

use nestwise_ir::{Affine, Cond, Param};

use super::context::{Scope, cond_any};
use super::poly::{Poly, affine_varies};
use super::value::{Base, Index, Pointer, Table, Value};
use super::{Modelled, Modeller};
use crate::syntax::ast::{ExprKind, Loop, Syntax, Variable};

#[derive(Clone)]
pub enum Motion {
    /// An integer: the start, plus a step in each iteration.
    Linear { start: Index, step: Poly, ty: nestwise_ir::Type },
    /// An integer that alternates between two values.
    Toggle { even: Poly, odd: Poly, ty: nestwise_ir::Type },
    /// A pointer that moves by so many elements of this size in each iteration.
    Bump { start: Pointer, count: Poly, size: Poly },
    /// A pointer that goes round these buffers, starting at one of them.
    Rotate { buffers: Vec<Param>, start: usize },
}

pub type Motions = BTreeMap<Variable, Motion>;

impl Motion {
    /// Whether it moves by the same step in each iteration.
    pub fn is_steady(&self) -> bool {
        matches!(self, Motion::Linear { .. } | Motion::Bump { .. })
    }

    /// A steady motion, starting so many iterations later.
    pub fn after(&self, iterations: &Poly) -> Motion {
        let mut later = self.clone();
        match &mut later {
            Motion::Linear { start, step, .. } => {
                start.poly = start.poly.clone() + step.clone() * iterations.clone()
            }
            Motion::Bump { start, count, size } => {
                *start = start.clone().advanced(count.clone() * iterations.clone(), size.clone())
            }
            Motion::Toggle { .. } | Motion::Rotate { .. } => {}
        }
        later
    }
}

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
            match self.bindings.get_mut(&variable).and_then(|binding| binding.known.take()) {
                Some(Value::Number(number))
                    if !number.index.as_ref().is_some_and(|known| tested || free(known)) => {}
                known => starts.extend(known.map(|known| (variable, known))),
            }
        }
        let trial = self.trial(inner, &starts, false)?;
        let mut motions = Motions::new();
        for (&variable, start) in &starts {
            motions.extend(self.motion(variable, start, &starts, &trial)?.map(|motion| (variable, motion)));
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
        let saved = (self.bindings.clone(), std::mem::replace(&mut self.in_trial, true));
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
                Value::Record(_) | Value::Void => {}
            }
            self.remember(variable, Some(value.clone()));
        }
        let in_body = self.assigned_in([Syntax::Stmt(&inner.body)]);
        self.within(Scope::If(Cond::TRUE), |modeller| {
            if let Some(condition) =
                inner.condition.as_ref().filter(|condition| Syntax::Expr(condition).assigns())
            {
                modeller.truth(condition)?;
            }
            if starts.keys().any(|variable| in_body.contains(variable)) {
                modeller.sequence(&[&inner.body])?;
            }
            inner.step.iter().try_for_each(|step| modeller.effect(step))
        })?;
        let after = std::mem::replace(&mut self.bindings, saved.0);
        self.in_trial = saved.1;
        let both = |(variable, before)| Some((variable, (before, after.get(&variable)?.known.clone()?)));
        Ok(before.into_iter().filter_map(both).collect())
    }

    fn motion(
        &mut self,
        variable: Variable,
        start: &Value,
        starts: &BTreeMap<Variable, Value>,
        trial: &BTreeMap<Variable, (Value, Value)>,
    ) -> Modelled<Option<Motion>> {
        let fixed =
            |step: &Poly, needs: &[Cond]| !step.varies() && !needs.iter().any(|n| cond_any(n, affine_varies));
        Ok(match (start, trial.get(&variable)) {
            (Value::Number(start), Some((Value::Number(before), Value::Number(after)))) => {
                let ty = start.expr.ty;
                let (Some(start), Some(before), Some(after)) = (&start.index, &before.index, &after.index)
                else {
                    return Ok(None);
                };
                let mut step = after.poly.clone() - before.poly.clone();
                if !fixed(&step, &after.needs) {
                    return Ok(None);
                }
                if let Some(constant) = step.as_constant().filter(|_| !after.exact) {
                    let spare = 64 - 8 * ty.bytes();
                    step = i128::from((constant as i64) << spare >> spare).into();
                }
                self.assume_all(&[&start.needs[..], &after.needs].concat())?;
                let start =
                    Index { poly: start.poly.clone(), exact: start.exact && after.exact, needs: Vec::new() };
                Some(Motion::Linear { start, step, ty })
            }
            (Value::Pointer(start), Some((Value::Pointer(before), Value::Pointer(after))))
                if before.base == after.base =>
            {
                let step = after.offset() - before.offset();
                if !fixed(&step, &after.needs[before.needs.len().min(after.needs.len())..]) {
                    return Ok(self.rotation(variable, starts, trial));
                }
                self.assume_all(&after.needs)?;
                let ty = self.bindings[&variable].ty.clone();
                let size = self.size_of(ty.pointee().unwrap_or(&ty))?;
                let (count, size) =
                    step.divide_exactly(&size).map_or((step, 1.into()), |count| (count, size));
                Some(Motion::Bump { start: Pointer { needs: Vec::new(), ..start.clone() }, count, size })
            }
            (Value::Pointer(_), Some(_)) => self.rotation(variable, starts, trial),
            _ => None,
        })
    }

    fn rotation(
        &mut self,
        variable: Variable,
        starts: &BTreeMap<Variable, Value>,
        trial: &BTreeMap<Variable, (Value, Value)>,
    ) -> Option<Motion> {
        let mut buffers = Vec::new();
        let mut current = variable;
        while buffers.is_empty() || current != variable {
            let Value::Pointer(start) = &starts[&current] else { return None };
            buffers.push(self.address_param(start).filter(|_| buffers.len() < starts.len())?);
            let next = &trial.get(&current)?.1;
            current = *trial.iter().find(|(_, (before, _))| before == next)?.0;
        }
        // Every pointer of the cycle must arrive at the same table.
        let least = (0..buffers.len()).min_by_key(|&at| buffers[at])?;
        buffers.rotate_left(least);
        Some(Motion::Rotate { start: (buffers.len() - least) % buffers.len(), buffers })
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

    /// The value after so many iterations.
    pub(super) fn moved(&mut self, motion: &Motion, iterations: &Affine, need: &Cond) -> Value {
        let needs: Vec<Cond> = Some(need.clone()).filter(|need| *need != Cond::TRUE).into_iter().collect();
        let (poly, exact, ty) = match motion {
            Motion::Linear { start, step, ty } => {
                (start.poly.clone() + step.clone() * iterations, start.exact, *ty)
            }
            Motion::Toggle { even, odd, ty } => {
                (even.clone() + (odd.clone() - even.clone()) * &iterations.clone().modulo(2), true, *ty)
            }
            Motion::Bump { start, count, size } => {
                return Value::Pointer(Pointer {
                    needs,
                    ..start.clone().advanced(count.clone() * iterations, size.clone())
                });
            }
            Motion::Rotate { buffers, start } => {
                let row = (iterations.clone() + *start as i64).modulo(buffers.len() as i64);
                return Value::Pointer(Pointer {
                    needs,
                    ..Base::Row(Table::Built(buffers.clone()), row).into()
                });
            }
        };
        Value::Number(self.number(self.poly_expr(&poly, ty), Some(Index { poly, exact, needs })))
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
