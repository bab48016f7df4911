//! A statement rewritten in the counters of the loops that a schedule puts around it.

use nestwise_ir::{Affine, BinaryOp, Cond, Counter, ExprKind, Statement};

use crate::linear;
use crate::model::{Action, Model};
use crate::reductions::{Combiner, ordered_terms};
use crate::symbols::{level, replace_counters};
use crate::tree::{Grouping, Marks, Position};

#[derive(Clone, Debug)]
pub struct Placed {
    /// It runs where each of these is not negative and `rest` holds.
    pub constraints: Vec<Affine>,
    pub rest: Cond,
    pub statement: Statement,
    /// If it leads a selection, how many statements that has; else 0.
    pub selection: usize,
    /// The operator of a reduction that the parallel loop around it splits among tasks.
    pub among_tasks: Option<Combiner>,
    /// It only moves data to or from scratch memory, and is not in the source.
    pub is_added: bool,
}

/// The inverse of a statement's mapping.
pub struct Inverse {
    values: Vec<(Counter, Affine)>,
    /// What ties the other loops, the tile loops among them, to those that the values use.
    ties: Vec<Affine>,
}

impl Inverse {
    /// Fails with a counter that the loops do not give as a whole number.
    pub fn of(counters: &[Counter], position: &Position) -> Result<Inverse, Counter> {
        let dims = || position.leaf.dims.iter().zip(&position.loops).enumerate();
        let points = dims().filter(|(_, (_, marks))| !marks.is_tile());
        let mut equations: Vec<Affine> = points.map(|(depth, (dim, _))| dim.clone() - level(depth)).collect();
        let (mut open, mut values) = (counters.to_vec(), Vec::<(Counter, Affine)>::new());
        while let Some(&stuck) = open.first() {
            let pivot = |(at, equation): (usize, &Affine)| {
                open.iter()
                    .rposition(|&counter| equation.coefficient(counter).abs() == 1)
                    .map(|which| (at, which))
            };
            let (at, which) = equations.iter().enumerate().find_map(pivot).ok_or(stuck)?;
            let counter = open.remove(which);
            let value = linear::bound(&equations.remove(at), counter);
            for known in equations.iter_mut().chain(values.iter_mut().map(|entry| &mut entry.1)) {
                *known = known.substitute(counter, &value);
            }
            values.push((counter, value));
        }
        let ties = equations.into_iter().flat_map(|equation| [-equation.clone(), equation]).collect();
        let mut inverse = Inverse { values, ties };
        for (depth, (dim, marks)) in dims() {
            if let Grouping::Tile(size) = marks.grouping {
                let within = inverse.apply(dim) - Affine::from(level(depth)) * size;
                inverse.ties.extend([-within.clone() + (size - 1), within]);
            }
        }
        Ok(inverse)
    }

    pub fn apply(&self, value: &Affine) -> Affine {
        replace_counters(value, &|counter| {
            self.values.iter().find(|entry| entry.0 == counter).map(|entry| entry.1.clone())
        })
    }

    pub fn place(&self, action: &Action) -> Placed {
        let domain = action.domain.map(&mut |value| self.apply(value));
        let (constraints, rest) =
            linear::conjuncts(&Cond::all([domain, linear::all_hold(self.ties.iter().cloned())]));
        let mut statement = action.statement.clone();
        statement.map_affine(&mut |value| self.apply(value));
        Placed::new(constraints, rest, statement)
    }
}

impl Placed {
    pub fn new(constraints: Vec<Affine>, rest: Cond, statement: Statement) -> Placed {
        Placed { constraints, rest, statement, selection: 0, among_tasks: None, is_added: false }
    }

    pub(crate) fn added(constraints: Vec<Affine>, rest: Cond, statement: Statement) -> Placed {
        Placed { is_added: true, ..Placed::new(constraints, rest, statement) }
    }

    pub fn at(model: &Model, position: &Position) -> Option<Placed> {
        let action = &model.actions[position.leaf.action];
        Some(Inverse::of(&action.counters, position).ok()?.place(action))
    }

    /// A sum that runs alone in its loop waits for each addition, and a fused one takes longer. This is decided
    /// for the statement, not for each version of its loop, so that rounding cannot depend on the threads.
    pub(crate) fn without_fused_chain(mut self, loops: &[Marks], lanes_take_turns: bool) -> Placed {
        if lanes_take_turns && ordered_terms(&self.statement).is_some() {
            let target = self.statement.target.clone();
            self.statement.value.visit_mut(&mut |expr| {
                let mut is_running = false;
                expr.visit(&mut |part| {
                    is_running |= matches!(&part.kind, ExprKind::Load(access) if *access == target)
                });
                if let ExprKind::Binary(_, permissions, ..) = &mut expr.kind {
                    permissions.contract &= !is_running;
                }
            });
        }
        let is_lone_chain = !loops.iter().any(|marks| marks.is_lockstep())
            && loops.len().checked_sub(1).is_some_and(|innermost| self.target_stays_from(innermost));
        let Statement { target, value, .. } = &mut self.statement;
        if let ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, permissions, a, b) = &mut value.kind
            && is_lone_chain
            && [a, b].iter().any(|term| matches!(&term.kind, ExprKind::Load(access) if access == target))
        {
            permissions.contract = false;
        }
        self
    }

    /// Whether the element that it writes stays the same in the loop at `depth` and in all inside.
    pub fn target_stays_from(&self, depth: usize) -> bool {
        linear::counters_in(&self.statement.target.subscripts).iter().all(|&counter| counter < level(depth))
    }

    /// A constant that bounds the iterations of the loop at `depth`.
    pub fn most_trips(&self, depth: usize) -> Option<i64> {
        let lower = self.constraints.iter().filter(|low| low.coefficient(level(depth)) == 1);
        let spans = lower.flat_map(|low| self.constraints.iter().map(|high| low.clone() + high.clone()));
        spans.filter_map(|span| span.as_constant()).min().map(|span| span.saturating_add(1))
    }

    /// Whether the loop at `depth` has at most one iteration for it, given the outer loops.
    pub fn is_pinned_at(&self, depth: usize) -> bool {
        linear::equalities(&self.constraints)
            .any(|pin| linear::counters_in([pin]).last() == Some(&level(depth)))
    }

    pub fn map(&self, change: &mut dyn FnMut(&Affine) -> Affine) -> Placed {
        let mut statement = self.statement.clone();
        statement.map_affine(change);
        Placed {
            constraints: self.constraints.iter().map(&mut *change).collect(),
            rest: self.rest.map(change),
            statement,
            ..*self
        }
    }
}
