//! Addresses that data chooses among a few, as in `a[speed > 0 ? i - 1 : i + 1]`.
//!
//! After a branch on data, an integer or a pointer remembers what it is in either case. A load or a store that
//! needs it is then modelled once for each, under the outcome of that branch.

use std::ops::Range;
use std::rc::Rc;

use nestwise_ir as ir;

use super::Modeller;
use super::variables::Binding;
use crate::build::Modelled;
use crate::build::expressions::as_cond;
use crate::build::value::Value;
use crate::c::syntax::ast::{Expr, ExprKind, Variable};
use crate::c::syntax::types::Type;

#[derive(PartialEq)]
pub struct Choice {
    /// A truth value that keeps its value for the rest of the iteration.
    decider: ir::Expr,
    /// If it holds, and if not.
    cases: [Belief; 2],
}

/// What is known of a variable's value.
#[derive(Clone, Default, PartialEq)]
pub struct Belief {
    pub known: Option<Value>,
    choice: Option<Rc<Choice>>,
}

/// A choice that an expression depends on.
pub struct Open {
    truth: ir::Expr,
    /// Of the test, if that is a part of the expression.
    tokens: Option<Range<usize>>,
}

impl Belief {
    pub fn of(binding: Option<&Binding>) -> Belief {
        binding.map(|it| Belief { known: it.known.clone(), choice: it.choice.clone() }).unwrap_or_default()
    }

    pub fn either(decider: ir::Expr, cases: [Belief; 2]) -> Belief {
        Belief { known: None, choice: Some(Rc::new(Choice { decider, cases })) }
    }

    /// Whether an address can be made from it.
    pub fn locates(&self) -> bool {
        match &self.known {
            Some(Value::Number(number)) => number.index.is_some(),
            known => matches!(known, Some(Value::Pointer(_))) || self.choice.is_some(),
        }
    }
}

impl From<Option<Value>> for Belief {
    fn from(known: Option<Value>) -> Belief {
        Belief { known, choice: None }
    }
}

impl<'a> Modeller<'_, 'a> {
    pub(super) fn follows_choices(&self) -> bool {
        self.lessons.has_choices && !self.in_trial && self.source.search.is_none()
    }

    pub(super) fn believe(&mut self, variable: Variable, belief: Belief) {
        self.remember(variable, belief.known);
        if let Some(binding) = self.source.bindings.get_mut(&variable) {
            binding.choice = belief.choice.filter(|_| !self.lessons.untracked.contains(&variable));
        }
    }

    pub(super) fn decider(&mut self, truth: ir::Expr) -> Modelled<ir::Expr> {
        let mut choices = self.source.bindings.values().filter_map(|binding| binding.choice.as_ref());
        if choices.any(|choice| choice.decider == truth) { Ok(truth) } else { self.saved(truth) }
    }

    pub(super) fn decided(&self, test: &Expr) -> Option<bool> {
        self.source.decided.iter().find(|(tokens, _)| *tokens == test.tokens).map(|(_, holds)| *holds)
    }

    /// Of a load or a store of a number, or in the arguments of a function that may make one.
    pub(super) fn choice_in_address(&mut self, expr: &Expr<'a>) -> Modelled<Option<Open>> {
        if !self.follows_choices() || expr.ty.number().is_none() {
            return Ok(None);
        }
        match &expr.kind {
            ExprKind::Deref(inner) | ExprKind::Member(inner, ..) => self.choice_in(inner),
            ExprKind::Assign(_, target, _) => self.choice_in_address(target),
            ExprKind::Call(callee, arguments) if matches!(callee.kind, ExprKind::Function(name) if self.source.program.body_of(name).is_some()) => {
                self.choice_among(arguments)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn value_each_way(&mut self, open: &Open, expr: &Expr<'a>) -> Modelled<Value> {
        let case = |holds| move |modeller: &mut Self| modeller.given(open, holds, |it| it.value(expr));
        self.choose(open.truth.clone(), &expr.ty, case(true), case(false))
    }

    /// Runs `assign`, which gives `value` to a variable of this type, once for each case of the value.
    pub(super) fn assigning_each_way(
        &mut self,
        ty: &Type<'a>,
        value: &Expr<'a>,
        assign: &dyn Fn(&mut Self) -> Modelled<()>,
    ) -> Modelled<()> {
        let open = if self.follows_choices() && may_locate(ty) { self.choice_in(value)? } else { None };
        let Some(open) = &open else { return assign(self) };
        let case = |holds| {
            move |modeller: &mut Self| {
                modeller.given(open, holds, |it| it.assigning_each_way(ty, value, assign))
            }
        };
        self.branch(open.truth.clone(), case(true), case(false))
    }

    fn given<T>(
        &mut self,
        open: &Open,
        holds: bool,
        inside: impl FnOnce(&mut Self) -> Modelled<T>,
    ) -> Modelled<T> {
        self.spend_fuel()?;
        for binding in self.source.bindings.values_mut() {
            if let Some(choice) = binding.choice.take_if(|choice| choice.decider == open.truth) {
                Belief { known: binding.known, choice: binding.choice } =
                    choice.cases[usize::from(!holds)].clone();
            }
        }
        let outer = self.source.decided.len();
        self.source.decided.extend(open.tokens.clone().map(|tokens| (tokens, holds)));
        let result = inside(self);
        self.source.decided.truncate(outer);
        result
    }

    /// Looks through the arithmetic of addresses, all of which is evaluated whatever the data.
    fn choice_in(&mut self, expr: &Expr<'a>) -> Modelled<Option<Open>> {
        match &expr.kind {
            ExprKind::Variable(variable) => {
                let choice = self.source.bindings.get(variable).and_then(|binding| binding.choice.as_ref());
                Ok(choice.map(|choice| Open { truth: choice.decider.clone(), tokens: None }))
            }
            _ if expr.ty.number().is_some_and(ir::Type::is_float) => Ok(None),
            ExprKind::Binary(_, a, b) => self.choice_among([&**a, &**b]),
            ExprKind::Cast(inner) | ExprKind::Negate(inner) => self.choice_in(inner),
            ExprKind::Address(place)
                if let ExprKind::Deref(inner) | ExprKind::Member(inner, ..) = &place.kind =>
            {
                self.choice_in(inner)
            }
            ExprKind::Deref(inner) | ExprKind::Member(inner, ..) if expr.ty.number().is_none() => {
                self.choice_in(inner)
            }
            ExprKind::Call(_, arguments) if expr.ty.pointee().is_some() => self.choice_among(arguments),
            ExprKind::Conditional(test, then, otherwise) => match self.decided(test) {
                Some(holds) => self.choice_in(if holds { then } else { otherwise }),
                None => self.test_on_data(test),
            },
            ExprKind::Compare(..) if self.decided(expr).is_none() => self.test_on_data(expr),
            _ => Ok(None),
        }
    }

    fn choice_among<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr<'a>>) -> Modelled<Option<Open>>
    where
        'a: 'e,
    {
        all.into_iter().find_map(|expr| self.choice_in(expr).transpose()).transpose()
    }

    fn test_on_data(&mut self, test: &Expr<'a>) -> Modelled<Option<Open>> {
        if !self.is_pure(test) {
            return Ok(None);
        }
        let truth = self.truth(test)?;
        Ok(as_cond(&truth).is_none().then(|| Open { truth, tokens: Some(test.tokens.clone()) }))
    }
}

fn may_locate(ty: &Type) -> bool {
    ty.pointee().is_some() || ty.number().is_some_and(|ty| !ty.is_float())
}
