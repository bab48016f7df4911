//! Loops. Each becomes a counter that goes up by one, and its condition becomes the counter's last value.

use nestwise_ir::{self as ir, Affine, BinaryOp, Comparison, Cond, Counter};

use super::Modeller;
use crate::build::context::{Scope, cond_any};
use crate::build::draft::{Step, assumptions};
use crate::build::induction::{Motion, Motions};
use crate::build::integers::plain;
use crate::build::loops::Bounds;
use crate::build::poly::{Poly, affine_varies};
use crate::build::value::{Index, Number, Value};
use crate::build::{DraftCounter, Modelled};
use crate::c::liveness::Point;
use crate::c::syntax::ast::{Expr, ExprKind, Loop, Stmt, Syntax};

const BOUND_REMEDY: &str =
    "compare a counter that moves by a fixed step with a bound that the loop does not change";

/// One part of a loop's condition.
pub(super) struct Limit {
    /// The loop goes on while this is not negative, or else while it is not zero.
    margin: Poly,
    until_zero: bool,
    /// The compared values that must not have wrapped, with their type.
    unwrapped: Vec<(Poly, ir::Type)>,
    needs: Vec<Cond>,
    tokens: std::ops::Range<usize>,
    /// The two sides of `a < b` or `a != b`, with products still whole, and their type.
    sides: Option<(Index, Index, ir::Type)>,
}

impl Limit {
    fn with_margin(margin: Affine, condition: &Expr) -> Limit {
        Limit {
            margin: Poly::from(&margin),
            until_zero: false,
            unwrapped: Vec::new(),
            needs: Vec::new(),
            tokens: condition.tokens.clone(),
            sides: None,
        }
    }
}

impl<'t, 'a> Modeller<'t, 'a> {
    pub(super) fn repeat(&mut self, stmt: &Stmt<'a>, inner: &Loop<'a>) -> Modelled<()> {
        self.refuse_exits(&inner.body)?;
        let Some(condition) = &inner.condition else {
            return Err(self.declined("the loop has no test".into(), Some("write it as a `for` loop")));
        };
        let share_count = self.share_of(stmt).map(|share| self.start_share(share)).transpose()?;
        inner.init.iter().filter(|_| share_count.is_none()).try_for_each(|init| self.statement(init))?;
        if !self.in_trial && self.lessons.unrolled.contains(&stmt.tokens.start) {
            return self.unroll(inner, condition);
        }
        let counter = self.new_counter()?;
        let mut changed = self.source.assigned_in(inner.repeated());
        let start = inner.init.as_ref().map_or(stmt.tokens.start, |init| init.tokens.end);
        changed.retain(|&v| {
            self.source.bindings.contains_key(&v)
                && !(start..stmt.tokens.end).contains(&(self.source.program.variables[v].declared_at - 1))
        });

        // A variable that each iteration writes before reading might as well be declared in the body.
        let mut outer_bindings = Vec::new();
        for &variable in &changed {
            let is_live = |point| self.source.region.liveness.is_live(variable, point, stmt);
            if self.source.calls.is_empty()
                && !self.source.is_resident(variable)
                && !is_live(Point::Head)
                && !is_live(Point::After)
            {
                self.remember(variable, None);
                let binding = self.source.bindings[&variable].clone();
                let first_local = self.locals.len();
                self.declare(variable, &binding.ty)?;
                self.locals[first_local..].iter_mut().for_each(|local| local.fresh_in = Some(counter));
                outer_bindings.push((variable, binding));
            }
        }

        let contests = self.contests(stmt, &changed);
        let mut motions = self.motions(inner, &changed)?;
        if inner.tests_last {
            self.step_back_for_first_test(inner, condition, &changed, &mut motions)?;
        }
        let first = self.name_counter(counter, condition, &motions);
        let done = Affine::from(counter) - first.clone();
        self.context.learn(&Cond::non_negative(done.clone()));
        self.move_to(&motions, &done);
        let (limits, tested) = match share_count {
            Some(count) => (vec![Limit::with_margin(count - done.clone() - 1, condition)], Vec::new()),
            None => self.capture(|modeller| modeller.limits(condition))?,
        };
        self.source.at = condition.tokens.clone();
        self.steps.extend(
            assumptions(&tested, counter).ok_or_else(|| self.blocked("is not affine", Some(BOUND_REMEDY)))?,
        );
        let bounds = self.bounds(counter, &first, &limits)?;
        if inner.tests_last {
            self.pass_first_test(&bounds)?;
        } else {
            self.consider_unrolling(stmt, (bounds.last.clone() - first.clone() + 1).as_constant());
        }
        let outer_incumbents = self.source.incumbents.len();
        self.install(contests, &bounds.entered)?;
        let tested = crate::build::draft::without_assumptions(tested);
        let iterate = |modeller: &mut Self, motions: &Motions| {
            let checks = modeller.context.survived.len();
            modeller.sequence(&[&inner.body])?;
            inner.step.iter().try_for_each(|step| modeller.effect(step))?;
            modeller.source.at = condition.tokens.clone();
            if inner.tests_last && modeller.context.survived.len() > checks {
                return Err(modeller.test_too_late("comes after a check that may end the program"));
            }
            modeller.confirm(motions, &(done.clone() + 1))
        };
        let may_cut = first == 0.into() && tested.is_empty() && motions.values().all(Motion::is_steady);
        match if may_cut { self.flat_radices(counter, &limits)? } else { None } {
            Some(radices) => self.enter_digits(counter, &radices, &mut |modeller, passed| {
                let motions =
                    motions.iter().map(|(&variable, motion)| (variable, motion.after(&passed))).collect();
                modeller.move_to(&motions, &done);
                iterate(modeller, &motions)
            })?,
            None => self.enter_loop(counter, first.clone(), &bounds, |modeller| {
                modeller.steps.extend(tested);
                iterate(modeller, &motions)
            })?,
        }

        if let (Some(pragma), Some(Step::Loop { counter, .. })) = (&stmt.openmp, self.steps.last()) {
            self.counters[*counter].sharing = pragma.sharing();
        }
        self.source.incumbents.truncate(outer_incumbents);
        changed.iter().for_each(|&variable| self.remember(variable, None));
        self.leave_loop(&motions, bounds.last - first + 1)?;
        if Syntax::Expr(condition).assigns() {
            self.effect(condition)?;
        }
        self.source.bindings.extend(outer_bindings);
        Ok(())
    }

    fn flat_radices(&mut self, counter: Counter, limits: &[Limit]) -> Modelled<Option<Vec<Poly>>> {
        let [Limit { sides: Some((tested, count, ty)), .. }] = limits else { return Ok(None) };
        let radices = (tested.poly == counter.into()).then(|| self.radices(counter, &count.poly)).flatten();
        if radices.is_some() {
            let fits = if count.exact { Some(Cond::TRUE) } else { self.fits(&count.poly, *ty) };
            self.assume_all(&[&count.needs[..], &[fits.unwrap_or(Cond::FALSE)]].concat())?;
        }
        Ok(radices)
    }

    /// Gives the counter's first value. A source counter that steps by one is the counter, or its negative.
    pub(super) fn name_counter(&mut self, counter: Counter, condition: &Expr, motions: &Motions) -> Affine {
        let tested = motions.iter().find(|(variable, _)| Syntax::Expr(condition).mentions(**variable));
        let Some((&variable, motion)) = tested else { return Affine::default() };
        let (step, start) = match motion {
            Motion::Linear { start, step, .. } => (step.as_constant(), self.affine(&start.poly)),
            Motion::Bump { count, .. } => (count.as_constant(), None),
            Motion::Toggle { .. } | Motion::Rotate { .. } => (None, None),
        };
        let source_step = step.unwrap_or(0) as i64;
        self.counters[counter] = DraftCounter {
            name: self.source.variable_name(variable).to_owned(),
            source_step,
            ..DraftCounter::default()
        };
        start.filter(|_| source_step.abs() == 1).map_or(Affine::default(), |start| start * source_step)
    }

    pub(super) fn move_to(&mut self, motions: &Motions, iterations: &Affine) {
        for (&variable, motion) in motions {
            let value = self.moved(motion, iterations, &Cond::TRUE);
            self.remember(variable, Some(value));
        }
    }

    /// Checks that an iteration did what the trial, which takes more on trust, said it would.
    pub(super) fn confirm(&mut self, motions: &Motions, iterations: &Affine) -> Modelled<()> {
        for (variable, motion) in motions {
            let agrees =
                match (self.moved(motion, iterations, &Cond::TRUE), &self.source.bindings[variable].known) {
                    _ if matches!(motion, Motion::Rotate { .. } | Motion::Toggle { .. }) => true,
                    (Value::Pointer(expected), Some(Value::Pointer(found))) => {
                        expected.offset() == found.offset()
                    }
                    (
                        Value::Number(Number { index: Some(expected), expr }),
                        Some(Value::Number(Number { index: Some(found), .. })),
                    ) => (expected.poly - found.poly.clone())
                        .as_constant()
                        .is_some_and(|apart| expr.ty.wrap(apart as i64) == 0),
                    _ => false,
                };
            if !agrees && !self.in_trial {
                let name = self.source.variable_name(*variable);
                return Err(
                    self.declined(format!("the step of `{name}` is not known on entry"), Some(BOUND_REMEDY))
                );
            }
        }
        Ok(())
    }

    /// Assigns each moving variable its final value. `trips` is negative when the loop is skipped by a margin.
    fn leave_loop(&mut self, motions: &Motions, trips: Affine) -> Modelled<()> {
        let runs = self.simplify(&Cond::non_negative(trips.clone()));
        let iterations = if runs == Cond::TRUE { trips.clone() } else { trips.clone().greater(0.into()) };
        for (&variable, motion) in motions {
            let value = self.moved(motion, &iterations, &Cond::TRUE);
            let mut known = self.write(variable, value)?;
            // For subscripts, a product with the plain trip count delinearizes as the source's strides do.
            if !affine_varies(&trips) && runs.as_constant().is_none() {
                match (&mut known, self.moved(motion, &trips, &runs)) {
                    (Value::Number(exact), Value::Number(simple)) => exact.index = simple.index,
                    (known, simple) if matches!(motion, Motion::Bump { .. }) => *known = simple,
                    _ => {}
                }
            }
            self.remember(variable, Some(known));
        }
        Ok(())
    }

    pub(super) fn limits(&mut self, condition: &Expr<'a>) -> Modelled<Vec<Limit>> {
        self.source.at = condition.tokens.clone();
        self.limits_while(condition, true)
    }

    fn limits_while(&mut self, condition: &Expr<'a>, holds: bool) -> Modelled<Vec<Limit>> {
        let (comparison, a, b) = match (&condition.kind, holds) {
            (ExprKind::Not(inner), _) => return self.limits_while(inner, !holds),
            (ExprKind::And(first, second), true) | (ExprKind::Or(first, second), false)
                if !Syntax::Expr(first).assigns() =>
            {
                let of = |modeller: &mut Self, part: &Expr<'a>| {
                    modeller.source.at = part.tokens.clone();
                    modeller.limits_while(part, holds)
                };
                let mut limits = of(self, first)?;
                let (more, steps) = self.within(Scope::Data, |modeller| of(modeller, second))?;
                self.steps.extend(steps);
                limits.extend(more);
                return Ok(limits);
            }
            (ExprKind::Compare(comparison, a, b), _) => (*comparison, &**a, Some(&**b)),
            _ => (Comparison::Ne, condition, None),
        };
        let comparison = if holds { comparison } else { comparison.opposite() };
        let (mut unwrapped, mut sides) = (Vec::new(), None);
        let lead = match b {
            Some(b) if a.ty.pointee().is_some() => {
                let (a, b) = (self.pointer_of(a)?, self.pointer_of(b)?);
                Some(self.distance(&a, &b)?)
            }
            _ => {
                let ty = a.ty.common(b.map_or(&a.ty, |b| &b.ty)).number().filter(|ty| !ty.is_float());
                let ty = ty.ok_or_else(|| self.blocked("does not compare integers", Some(BOUND_REMEDY)))?;
                let a = self.number_as(a, ty)?;
                let b = if let Some(b) = b { self.number_as(b, ty)? } else { self.integer(ty, 0) };
                if matches!(comparison, Comparison::Lt | Comparison::Ne) {
                    sides = a.index.clone().zip(b.index.clone()).map(|(a, b)| (a, b, ty));
                }
                let mut side = |number: Number| match &number.index {
                    Some(known) if !known.exact && known.poly.varies() => {
                        unwrapped.push((known.poly.clone(), ty));
                        number.index
                    }
                    _ => self.exact(&number),
                };
                let both = side(a).zip(side(b));
                both.map(|(a, b)| Index {
                    poly: a.poly - b.poly,
                    exact: true,
                    needs: [a.needs, b.needs].concat(),
                })
            }
        };
        let Some(Index { poly: lead, needs, .. }) = lead.filter(|_| comparison != Comparison::Eq) else {
            return Err(self.blocked(
                "does not give a trip count that is known when the loop starts",
                Some(BOUND_REMEDY),
            ));
        };
        let margin = match comparison {
            Comparison::Lt => -lead - 1,
            Comparison::Le => -lead,
            Comparison::Gt => lead - 1,
            _ => lead,
        };
        Ok(vec![Limit {
            margin,
            until_zero: comparison == Comparison::Ne,
            unwrapped,
            needs,
            tokens: self.source.at.clone(),
            sides,
        }])
    }

    pub(super) fn bounds(&mut self, counter: Counter, first: &Affine, limits: &[Limit]) -> Modelled<Bounds> {
        let mut parts = Vec::new();
        for limit in limits {
            self.source.at = limit.tokens.clone();
            parts.push(self.bound(counter, first, limit)?);
        }
        let both = |a: Bounds, b: Bounds| Bounds {
            last: a.last.lesser(b.last),
            entered: Cond::all([a.entered, b.entered]),
            stepped: a.stepped || b.stepped,
            throughout: Cond::all([a.throughout, b.throughout]),
        };
        let bounds = parts.into_iter().reduce(both).ok_or_else(|| self.blocked("has no bound", None))?;
        // The tested values are linear in the counter, so only the first and the final test can wrap.
        let skipped = !bounds.entered.clone();
        for (tested, unless) in [(first.clone(), Cond::FALSE), (bounds.last.clone() + 1, skipped)] {
            for limit in limits {
                self.source.at = limit.tokens.clone();
                let mut needs = Vec::new();
                for need in &limit.needs {
                    let linear = !cond_any(need, |side| Poly::from(side).linear_in(counter).is_none());
                    let convex = !cond_any(need, |side| side.mentions(counter)) || is_conjunction(need);
                    needs.push(
                        (linear && convex).then(|| need.map(&mut |side| side.substitute(counter, &tested))),
                    );
                }
                for (poly, ty) in &limit.unwrapped {
                    let value = poly.linear_in(counter).map(|(slope, rest)| slope * &tested + rest);
                    needs.push(value.and_then(|value| self.fits(&value, *ty)));
                }
                let needs: Option<Vec<Cond>> = needs.into_iter().collect();
                let needs =
                    needs.ok_or_else(|| self.blocked("relies on an integer wrapping around", None))?;
                self.assume(&Cond::any([unless.clone(), Cond::all(needs)]))?;
            }
        }
        Ok(bounds)
    }

    fn bound(&mut self, counter: Counter, first: &Affine, limit: &Limit) -> Modelled<Bounds> {
        let unknown = |modeller: &Self| {
            modeller
                .blocked("does not give a trip count that is known when the loop starts", Some(BOUND_REMEDY))
        };
        let (mut slope, mut rest) = limit.margin.linear_in(counter).ok_or_else(|| unknown(self))?;
        if limit.until_zero && slope.as_constant().is_some_and(|slope| slope > 0) {
            (slope, rest) = (-slope, -rest);
        }
        let room = self.affine(&(slope.clone() * first + rest)).ok_or_else(|| unknown(self))?;
        let throughout = Cond::all(limit.needs.clone());
        match slope.as_constant() {
            Some(slope @ -0x4000_0000..0) => {
                let step = -slope as i64;
                let room = if limit.until_zero {
                    self.assume(&Cond::all([
                        Cond::non_negative(room.clone()),
                        Cond::equal(room.clone().modulo(step), 0),
                    ]))?;
                    room - 1
                } else {
                    room
                };
                let last = first.clone() + room.clone().div_floor(step);
                Ok(Bounds { last, entered: Cond::non_negative(room), stepped: false, throughout })
            }
            None if !limit.until_zero && !slope.varies() && (self.in_trial || !affine_varies(&room)) => {
                let step = self.affine(&-slope).ok_or_else(|| unknown(self))?;
                let entered = Cond::non_negative(room.clone());
                self.assume(&Cond::any([!entered.clone(), Cond::less(0, step.clone())]))?;
                let wide = |value: Affine| crate::build::entry::index(ir::Type::I64, value);
                let count = plain(
                    BinaryOp::Add,
                    plain(BinaryOp::Div, wide(room.clone()), wide(step.clone())),
                    wide(1.into()),
                );
                let trips =
                    ir::Expr::select(crate::build::entry::test(entered.clone()), count, wide(0.into()));
                let trips =
                    if affine_varies(&room) { self.placeholder() } else { self.computed(trips).into() };
                let last = self.affine(&trips).ok_or_else(|| unknown(self))? + first.clone() - 1;
                Ok(Bounds { last, entered, stepped: true, throughout })
            }
            _ => Err(unknown(self)),
        }
    }
}

fn is_conjunction(cond: &Cond) -> bool {
    match cond {
        Cond::NonNegative(_) => true,
        Cond::All(parts) => parts.iter().all(is_conjunction),
        Cond::Any(_) => false,
    }
}
