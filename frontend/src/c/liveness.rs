//! Which local variables a function may still read, around each of its loops.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::c::syntax::ast::{Body, Expr, ExprKind, Loop, Stmt, StmtKind, Syntax, Variable};

/// Only reads by name count: it says nothing of a variable whose address is taken.
pub struct Liveness {
    first_variable: usize,
    variables: usize,
    /// By the first token of the statement.
    points: FxHashMap<(usize, Point), FixedBitSet>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Point {
    Before,
    /// Where each iteration starts.
    Head,
    After,
}

impl Liveness {
    pub fn of(body: &Body) -> Liveness {
        let (first_variable, variables) = (body.variables.start, body.variables.len());
        let none = FixedBitSet::with_capacity(variables);
        let mut pass = Pass {
            liveness: Liveness { first_variable, variables, points: FxHashMap::default() },
            labels: FxHashMap::default(),
            at_break: none.clone(),
            at_continue: none.clone(),
            at_cases: none.clone(),
            changed: true,
        };
        while std::mem::take(&mut pass.changed) {
            pass.statement(&body.block, &mut none.clone());
        }
        pass.liveness
    }

    /// `stmt` is a loop, or has an OpenMP directive. Variables of other functions count as live.
    pub fn is_live(&self, variable: Variable, point: Point, stmt: &Stmt) -> bool {
        let set = self.points.get(&(stmt.tokens.start, point));
        self.bit(variable).zip(set).is_none_or(|(bit, set)| set.contains(bit))
    }

    fn bit(&self, variable: Variable) -> Option<usize> {
        variable.index().checked_sub(self.first_variable).filter(|bit| *bit < self.variables)
    }
}

/// Walks backwards, turning what is live after a piece of syntax into what is live before it.
struct Pass<'a> {
    liveness: Liveness,
    labels: FxHashMap<&'a str, FixedBitSet>,
    at_break: FixedBitSet,
    at_continue: FixedBitSet,
    at_cases: FixedBitSet,
    changed: bool,
}

impl<'a> Pass<'a> {
    fn none(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.liveness.variables)
    }

    fn set(&self, variable: Variable, value: bool, live: &mut FixedBitSet) {
        if let Some(bit) = self.liveness.bit(variable) {
            live.set(bit, value);
        }
    }

    fn record(&mut self, stmt: &Stmt, point: Point, live: &FixedBitSet) {
        let known = self.liveness.points.entry((stmt.tokens.start, point)).or_default();
        self.changed |= !live.is_subset(known);
        known.union_with(live);
    }

    fn statement(&mut self, stmt: &Stmt<'a>, live: &mut FixedBitSet) {
        let recorded = stmt.openmp.is_some() || matches!(stmt.kind, StmtKind::Loop(_));
        if recorded {
            self.record(stmt, Point::After, live);
        }
        // What a construct assigns may be a private copy, which leaves the original's value alive.
        let surviving = stmt.openmp.as_ref().map(|_| live.clone());
        stmt.also_reads.iter().for_each(|&variable| self.set(variable, true, live));
        self.statement_kind(stmt, live);
        stmt.also_reads.iter().for_each(|&variable| self.set(variable, true, live));
        surviving.iter().for_each(|surviving| live.union_with(surviving));
        if recorded {
            self.record(stmt, Point::Before, live);
        }
    }

    fn statement_kind(&mut self, stmt: &Stmt<'a>, live: &mut FixedBitSet) {
        match &stmt.kind {
            StmtKind::Expr(expr) => self.expression(expr, true, live),
            StmtKind::Declare(list) => {
                for (variable, value) in list.iter().rev() {
                    self.set(*variable, false, live);
                    value.iter().for_each(|value| self.expression(value, true, live));
                }
            }
            StmtKind::Block(list) => list.iter().rev().for_each(|inner| self.statement(inner, live)),
            StmtKind::If(condition, then, otherwise) => {
                let mut other = live.clone();
                self.statement(then, live);
                otherwise.iter().for_each(|otherwise| self.statement(otherwise, &mut other));
                live.union_with(&other);
                self.expression(condition, true, live);
            }
            StmtKind::Loop(inner) => self.repeat(stmt, inner, live),
            StmtKind::Switch(value, body) => {
                let outer_break = std::mem::replace(&mut self.at_break, live.clone());
                let outer_cases = std::mem::replace(&mut self.at_cases, live.clone());
                self.statement(body, live);
                *live = std::mem::replace(&mut self.at_cases, outer_cases);
                self.at_break = outer_break;
                self.expression(value, true, live);
            }
            StmtKind::Case(_, body) => {
                self.statement(body, live);
                self.at_cases.union_with(live);
            }
            StmtKind::Label(label, body) => {
                self.statement(body, live);
                let known = self.labels.entry(label).or_default();
                self.changed |= !live.is_subset(known);
                known.union_with(live);
            }
            StmtKind::Goto(label) => {
                live.clear();
                self.labels.get(label).iter().for_each(|known| live.union_with(known));
            }
            StmtKind::Break => live.clone_from(&self.at_break),
            StmtKind::Continue => live.clone_from(&self.at_continue),
            StmtKind::Return(value) => {
                live.clear();
                value.iter().for_each(|value| self.expression(value, true, live));
            }
            StmtKind::Assembly => {}
        }
    }

    fn repeat(&mut self, stmt: &Stmt<'a>, inner: &Loop<'a>, live: &mut FixedBitSet) {
        let after = live.clone();
        *live = self.none();
        self.liveness
            .points
            .get(&(stmt.tokens.start, Point::Head))
            .iter()
            .for_each(|head| live.union_with(head));
        let test = |pass: &mut Self, live: &mut FixedBitSet| {
            live.union_with(&after);
            inner.condition.iter().for_each(|condition| pass.expression(condition, true, live));
        };
        if inner.tests_last {
            test(self, live);
        }
        inner.step.iter().for_each(|step| self.expression(step, true, live));
        let outer_break = std::mem::replace(&mut self.at_break, after.clone());
        let outer_continue = std::mem::replace(&mut self.at_continue, live.clone());
        self.statement(&inner.body, live);
        (self.at_break, self.at_continue) = (outer_break, outer_continue);
        if !inner.tests_last {
            test(self, live);
        }
        stmt.also_reads.iter().for_each(|&variable| self.set(variable, true, live));
        self.record(stmt, Point::Head, live);
        inner.init.iter().for_each(|init| self.statement(init, live));
    }

    /// An assignment ends a value's life only where it is `certain`: always made, and in a known order.
    fn expression(&mut self, expr: &Expr<'a>, certain: bool, live: &mut FixedBitSet) {
        match &expr.kind {
            ExprKind::Variable(variable) => self.set(*variable, true, live),
            ExprKind::Assign(None, target, value) if let ExprKind::Variable(variable) = target.kind => {
                if certain {
                    self.set(variable, false, live);
                }
                self.expression(value, certain, live);
            }
            ExprKind::Comma(first, second) => {
                self.expression(second, certain, live);
                self.expression(first, certain, live);
            }
            _ => Syntax::Expr(expr).for_each_child(&mut |child| match child {
                Syntax::Expr(operand) => self.expression(operand, false, live),
                Syntax::Stmt(block) => {
                    let mut inside = live.clone();
                    self.statement(block, &mut inside);
                    live.union_with(&inside);
                }
            }),
        }
    }
}
