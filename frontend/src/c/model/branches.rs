//! `if`, `?:`, `&&` and `||`: both ways are modelled, and what is known after them is merged.

use std::collections::BTreeMap;

use nestwise_ir::{self as ir, Cond};

use super::Modeller;
use super::choices::Belief;
use super::variables::Binding;
use crate::arithmetic;
use crate::build::Language;
use crate::build::Modelled;
use crate::build::context::Scope;
use crate::build::draft::{Step, only_assumes};
use crate::build::expressions::{as_cond, negated, selected};
use crate::build::value::Value;
use crate::c::syntax::ast::Variable;
use crate::c::syntax::types::Type;

/// One way through a branch.
struct Arm<'a, T> {
    result: T,
    steps: Vec<Step>,
    bindings: BTreeMap<Variable, Binding<'a>>,
}

impl<'t, 'a> Modeller<'t, 'a> {
    fn arm<T>(
        &mut self,
        scope: Scope,
        inside: impl FnOnce(&mut Self) -> Modelled<T>,
    ) -> Modelled<Arm<'a, T>> {
        let before = self.source.bindings.clone();
        let (result, steps) = self.within(scope, inside)?;
        Ok(Arm { result, steps, bindings: std::mem::replace(&mut self.source.bindings, before) })
    }

    pub(super) fn branch(
        &mut self,
        truth: ir::Expr,
        then: impl FnOnce(&mut Self) -> Modelled<()>,
        otherwise: impl FnOnce(&mut Self) -> Modelled<()>,
    ) -> Modelled<()> {
        let (cond, line) = (as_cond(&truth), self.source.line());
        match arithmetic::constant(&truth) {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        let then = self.arm(cond.clone().map_or(Scope::Data, Scope::If), then)?;
        let otherwise = self.arm(cond.map_or(Scope::Data, |cond| Scope::If(!cond)), otherwise)?;
        self.join(truth, then, otherwise, line)
    }

    /// Both operands have type `ty`.
    pub(super) fn choose(
        &mut self,
        truth: ir::Expr,
        ty: &Type<'a>,
        then: impl FnOnce(&mut Self) -> Modelled<Value>,
        otherwise: impl FnOnce(&mut Self) -> Modelled<Value>,
    ) -> Modelled<Value> {
        let (cond, line) = (as_cond(&truth), self.source.line());
        match arithmetic::constant(&truth) {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        let mut then = self.arm(cond.clone().map_or(Scope::Data, Scope::Operand), then)?;
        let mut otherwise =
            self.arm(cond.clone().map_or(Scope::Data, |cond| Scope::Operand(!cond)), otherwise)?;
        let value = match (then.result.clone(), otherwise.result.clone(), &cond) {
            (Value::Number(a), Value::Number(b), _) => {
                let known = cond
                    .zip(a.index.zip(b.index))
                    .and_then(|(cond, (a, b))| self.select_index(&cond, &a, &b));
                let tests = as_cond(&a.expr).is_some() && as_cond(&b.expr).is_some();
                let expr = if only_assumes(&then.steps) && only_assumes(&otherwise.steps)
                    || tests && as_cond(&truth).is_some()
                {
                    selected(truth.clone(), a.expr, b.expr)
                } else {
                    let (ty, chosen) = (a.expr.ty, self.new_local("chosen"));
                    let (cell, steps) = self.capture(|modeller| modeller.store_number(&chosen, a.expr))?;
                    then.steps.extend(steps);
                    otherwise
                        .steps
                        .extend(self.capture(|modeller| modeller.store_number(&chosen, b.expr))?.1);
                    self.cells.insert(cell.array, false);
                    ir::Expr::load(ty, cell)
                };
                Value::Number(self.number(expr, known))
            }
            (Value::Pointer(a), Value::Pointer(b), Some(cond))
                if let Some(chosen) = self.select_pointer(cond, &a, &b) =>
            {
                Value::Pointer(chosen)
            }
            _ if matches!(ty, Type::Void) => Value::Void,
            (Value::Pointer(_), ..) if self.in_trial => Value::Pointer(self.new_local("")),
            _ => {
                self.lessons.has_choices = true;
                return Err(self.blocked(
                    "chooses between pointers, structs or complex numbers in a way that is not modelled",
                    Some("assign one or the other under an `if`"),
                ));
            }
        };
        self.join(truth, then, otherwise, line)?;
        Ok(value)
    }

    fn join<T>(
        &mut self,
        mut truth: ir::Expr,
        then: Arm<'a, T>,
        otherwise: Arm<'a, T>,
        line: u32,
    ) -> Modelled<()> {
        let (cond, mut decider) = (as_cond(&truth), None);
        for variable in self.source.bindings.keys().copied().collect::<Vec<_>>() {
            let [a, b] = [&then, &otherwise].map(|arm| Belief::of(arm.bindings.get(&variable)));
            let merged = match (&a.known, &b.known, &cond) {
                _ if a == b => a,
                (Some(a), Some(b), Some(cond)) => self.merge(variable, cond, a.clone(), b.clone()).into(),
                _ if self.follows_choices() && a.locates() && b.locates() => {
                    if decider.is_none() {
                        truth = self.decider(truth)?;
                    }
                    Belief::either(decider.insert(truth.clone()).clone(), [a, b])
                }
                _ => Belief::default(),
            };
            self.believe(variable, merged);
        }
        let (then, otherwise) = (then.steps, otherwise.steps);
        if !then.is_empty() || !otherwise.is_empty() {
            self.steps.push(match cond {
                Some(cond) => Step::If { cond, then, otherwise },
                None if then.is_empty() && compares_integers(&truth) => {
                    Step::When { truth: negated(truth), then: otherwise, otherwise: then, line }
                }
                None => Step::When { truth, then, otherwise, line },
            });
        }
        Ok(())
    }

    fn merge(&mut self, variable: Variable, cond: &Cond, then: Value, otherwise: Value) -> Option<Value> {
        match (then, otherwise) {
            (Value::Pointer(a), Value::Pointer(b)) => self.select_pointer(cond, &a, &b).map(Value::Pointer),
            (Value::Number(a), Value::Number(b)) => {
                let known = self.select_index(cond, &a.index?, &b.index?)?;
                let storage = self.source.bindings[&variable].storage.clone()?;
                let expr = match known.needs.is_empty() {
                    true => self.poly_expr(&known.poly, a.expr.ty),
                    false => ir::Expr::load(a.expr.ty, self.element(&storage, a.expr.ty).ok()?),
                };
                Some(Value::Number(self.number(expr, Some(known))))
            }
            _ => None,
        }
    }
}

fn compares_integers(truth: &ir::Expr) -> bool {
    matches!(&truth.kind, ir::ExprKind::Compare(_, left, _) if !left.ty.is_float())
}
