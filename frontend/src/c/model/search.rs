//! Searches: loops that only read, until a test on data ends them.
//!
//! The nest counts the iterations before the first in which such a test holds. The program then moves its
//! variables on by so many, and runs the rest of the loop as it is written. So an exit may do anything.

use std::collections::BTreeSet;

use nestwise_ir::{self as ir, Affine, BinaryOp, Comparison, Cond, Nest};

use super::checks::reads_index_arrays;
use super::search_shape::{Part, Search};
use super::source::CSource;
use super::{Model, Modeller};
use crate::Declined;
use crate::build::context::Scope;
use crate::build::draft::{Step, assumptions, only_assumes, sets_errno};
use crate::build::entry::{Entry, index};
use crate::build::expressions::{as_cond, negated, reads_memory};
use crate::build::induction::{Motion, Motions};
use crate::build::integers::plain;
use crate::build::value::Base;
use crate::build::{Exits, Language, Modelled};
use crate::c::liveness::Point;
use crate::c::sites::declined;
use crate::c::syntax::ast::{Stmt, Syntax, Variable};

const REMEDY: &str = "find where it ends in a loop that only reads, and do the rest in another";
/// A shorter loop is over before it could be entered, and the host compiler may unroll it.
const LEAST_TRIPS: i64 = 64;

/// How the program goes on after the nest.
#[derive(Clone)]
pub struct Resumption {
    /// What each iteration adds to a variable.
    pub steps: Vec<(Variable, i64)>,
    /// The variables from before the loop that it assigns, and whether it needs each one's value.
    pub assigned: Vec<(Variable, bool)>,
    /// The loop with a `break` for each exit, in two pieces: up to its step, and from there.
    pub without_exits: [String; 2],
}

impl<'t, 'a> Modeller<'t, 'a> {
    pub(super) fn search(&mut self) -> Modelled<Exits> {
        let Some(search) = self.source.search.clone() else { return self.region() };
        let Search { stmt, inner, .. } = *search;
        self.require_effects_in(std::slice::from_ref(stmt), stmt.tokens.clone())?;
        let assigned = self.source.assigned_in(inner.init.iter().map(Syntax::Stmt).chain(search.repeated()));
        if let Some(&shared) = assigned.iter().find(|&&variable| self.source.is_resident(variable)) {
            return Err(self.carries(shared));
        }
        self.bind_outer_variables(assigned.clone())?;
        inner.init.iter().try_for_each(|init| self.statement(init))?;

        for given in &search.givens {
            let holds = as_cond(&self.truth(given)?).ok_or_else(|| self.does_more())?;
            self.assume(&holds)?;
        }

        let counter = self.new_counter()?;
        let mut changed = self.source.assigned_in(search.repeated());
        changed.retain(|variable| self.source.bindings.contains_key(variable));
        let motions = self.motions(inner, &changed)?;
        let steps = self.steps_of(&changed, &motions, stmt)?;
        let first = self.name_counter(counter, search.bounds[0], &motions);
        let done = Affine::from(counter) - first.clone();
        self.context.learn(&Cond::non_negative(done.clone()));
        self.move_to(&motions, &done);
        let mut limits = Vec::new();
        for (at, bound) in search.bounds.iter().enumerate() {
            let scope = if at == 0 { Scope::If(Cond::TRUE) } else { Scope::Data };
            let (more, tested) = self.within(scope, |modeller| modeller.limits(bound))?;
            self.steps.extend(
                assumptions(&tested, counter)
                    .filter(|_| only_assumes(&tested))
                    .ok_or_else(|| self.does_more())?,
            );
            limits.extend(more);
        }
        let bounds = self.bounds(counter, &first, &limits)?;
        let trips = bounds.last.clone() - first.clone() + 1;
        if trips.as_constant().is_some_and(|trips| trips < LEAST_TRIPS) {
            return Err(self.declined(format!("it searches fewer than {LEAST_TRIPS} elements"), None));
        }
        self.assume(&Cond::less(trips.clone(), i64::from(i32::MAX)))?;
        if !only_assumes(&self.steps) {
            return Err(self.does_more());
        }

        // In the loop, this is 0 until it is the number of the iteration that stops, from 1.
        let count = Base::Copy(self.result_variable()).into();
        let (zero, number) = (ir::Expr::integer(ir::Type::I32, 0), index(ir::Type::I32, done.clone() + 1));
        let found = ir::Expr::load(ir::Type::I32, self.element(&count, ir::Type::I32)?);
        let goes_on = ir::Expr::compare(Comparison::Eq, found.clone(), zero.clone());
        self.store_number(&count, zero.clone())?;
        self.enter_loop(counter, first, &bounds, |modeller| {
            let stops = modeller.stop_test(&search.parts)?;
            modeller.confirm(&motions, &(done + 1))?;
            modeller.source.at = stmt.tokens.clone();
            if !only_assumes(&modeller.steps) || sets_errno(&stops) || !reads_memory(&stops) {
                return Err(modeller.does_more());
            }
            let (_, then) = modeller.capture(|modeller| modeller.store_number(&count, number))?;
            let (truth, line) = (ir::Expr::select(goes_on.clone(), stops, zero), modeller.source.line());
            modeller.steps.push(Step::When { truth, then, otherwise: Vec::new(), line });
            Ok(())
        })?;
        let all = index(ir::Type::I32, trips.greater(0.into()));
        let before = plain(BinaryOp::Sub, found, ir::Expr::integer(ir::Type::I32, 1));
        self.store_number(&count, ir::Expr::select(goes_on, all, before))?;

        let outer = assigned.into_iter().filter(|&variable| self.source.is_visible(variable));
        let assigned =
            outer.map(|variable| (variable, self.source.is_live(variable, Point::Before))).collect();
        self.source.resumption =
            Some(Resumption { steps, assigned, without_exits: search.without_exits(self.source.program) });
        Ok(Vec::new())
    }

    /// One iteration that does not leave, for a trial.
    pub(super) fn try_iteration(&mut self, search: &Search<'t, 'a>) -> Modelled<()> {
        search.bounds.iter().try_for_each(|bound| self.truth(bound).map(drop))?;
        search.parts.iter().try_for_each(|part| self.part_of_search(part).map(drop))
    }

    /// Whether the loop ends in one of these parts.
    fn stop_test(&mut self, parts: &[Part<'t, 'a>]) -> Modelled<ir::Expr> {
        let never = ir::Expr::integer(ir::Type::I32, 0);
        let Some((first, rest)) = parts.split_first() else { return Ok(never) };
        let Some(stops) = self.part_of_search(first)? else { return self.stop_test(rest) };
        let (later, steps) = self.within(Scope::Data, |modeller| modeller.stop_test(rest))?;
        self.steps.extend(steps);
        Ok(if later == never {
            stops
        } else {
            ir::Expr::select(stops, ir::Expr::integer(ir::Type::I32, 1), later)
        })
    }

    fn part_of_search(&mut self, part: &Part<'t, 'a>) -> Modelled<Option<ir::Expr>> {
        match part {
            Part::Flag(op, flag, value) => self.would_change(*op, flag, value).map(Some),
            Part::While(test) | Part::Unless(test) => self.truth(test).map(negated).map(Some),
            Part::Until(test) => self.truth(test).map(Some),
            Part::Run(stmt) => self.statement(stmt).map(|()| None),
            Part::Step(step) => self.effect(step).map(|()| None),
        }
    }

    /// Each variable that changes must move by a constant, or be of no use to the next iteration.
    fn steps_of(
        &self,
        changed: &BTreeSet<Variable>,
        motions: &Motions,
        stmt: &Stmt,
    ) -> Modelled<Vec<(Variable, i64)>> {
        let mut steps = Vec::new();
        for &variable in
            changed.iter().filter(|&&it| self.source.region.liveness.is_live(it, Point::Head, stmt))
        {
            let pointee = self.source.bindings[&variable]
                .ty
                .pointee()
                .and_then(|ty| ty.layout(&self.source.program.records));
            let step = match motions.get(&variable) {
                Some(Motion::Linear { step, .. }) => step.as_constant(),
                Some(Motion::Bump { count, size, .. })
                    if size.as_constant() == pointee.map(|it| it.bytes.into()) =>
                {
                    count.as_constant()
                }
                _ => None,
            };
            steps.push((variable, step.ok_or_else(|| self.carries(variable))? as i64));
        }
        Ok(steps)
    }

    pub(super) fn carries(&self, variable: Variable) -> Box<Declined> {
        let name = self.source.variable_name(variable);
        leaving(self.declined(format!("it may end early, and also changes `{name}`"), Some(REMEDY)))
    }

    fn does_more(&self) -> Box<Declined> {
        leaving(
            self.declined("it may end early, and does more than compare what it reads".into(), Some(REMEDY)),
        )
    }
}

fn leaving(mut declined: Box<Declined>) -> Box<Declined> {
    declined.abnormal_exit = true;
    declined
}

pub(super) fn finished(mut nest: Nest, entry: Entry, source: CSource) -> Result<Model, Declined> {
    // The guard would inspect all of it, though the search may end where the memory does.
    if reads_index_arrays(&nest) {
        return Err(declined("it may end early, and has an index array".into(), source.line()));
    }
    nest.abnormal_exit = true;
    Ok(Model {
        share: None,
        nest,
        entry,
        beliefs: source.layout_beliefs()?,
        precondition: None,
        resumption: source.resumption,
    })
}
