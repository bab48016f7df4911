//! The nest before it is tidied: dead assignments are still there, and conditions on data are still blocks.

use std::collections::{BTreeMap, BTreeSet};

use nestwise_ir::{Affine, Array, BinaryOp, Cond, Counter, Expr, ExprKind, Loop, Node, Statement, Type};

use super::context::cond_any;
use super::entry::index;
use super::expressions::{extremum, negated, selected};
use super::integers::plain;
use super::{Builder, Language, Modelled};

/// Assumed of a loop whose bounds are read from an array.
const UNKNOWN_TRIPS: i64 = 16;

#[derive(Clone, Debug)]
pub enum Step {
    Loop { counter: Counter, first: Affine, last: Affine, most_trips: Option<Affine>, body: Vec<Step> },
    If { cond: Cond, then: Vec<Step>, otherwise: Vec<Step> },
    When { truth: Expr, then: Vec<Step>, otherwise: Vec<Step>, line: u32 },
    Assign(Statement),
    Assume(Cond),
}

pub fn sets_errno(expr: &Expr) -> bool {
    use nestwise_ir::MathFunction::{Ceil, Copysign, Floor, Fmax, Fmin, Nearbyint, Rint, Round, Trunc};
    let mut found = false;
    expr.visit(&mut |expr| {
        if let ExprKind::Call(function, permissions, _) = &expr.kind {
            let total =
                matches!(function, Floor | Ceil | Trunc | Round | Rint | Nearbyint | Fmin | Fmax | Copysign);
            found |= !permissions.ignore_errno && !total;
        }
    });
    found
}

pub fn only_assumes(steps: &[Step]) -> bool {
    steps.iter().all(|step| match step {
        Step::If { then, otherwise, .. } | Step::When { then, otherwise, .. } => {
            only_assumes(then) && only_assumes(otherwise)
        }
        step => matches!(step, Step::Assume(_)),
    })
}

/// The assumptions among the steps of a loop's test, if they can stand before the loop.
pub fn assumptions(steps: &[Step], counter: Counter) -> Option<Vec<Step>> {
    let fixed =
        |cond: &Cond| Some(cond.clone()).filter(|cond| !cond_any(cond, |side| side.mentions(counter)));
    let mut found = Vec::new();
    for step in steps {
        match step {
            Step::Assume(cond) => found.push(Step::Assume(fixed(cond)?)),
            Step::If { cond, then, otherwise } => {
                let (then, otherwise) = (assumptions(then, counter)?, assumptions(otherwise, counter)?);
                if !then.is_empty() || !otherwise.is_empty() {
                    found.push(Step::If { cond: fixed(cond)?, then, otherwise });
                }
            }
            Step::When { then, otherwise, .. } => {
                found.extend(assumptions(then, counter)?.into_iter().chain(assumptions(otherwise, counter)?));
            }
            Step::Loop { .. } => return None,
            Step::Assign(_) => {}
        }
    }
    Some(found)
}

pub fn without_assumptions(mut steps: Vec<Step>) -> Vec<Step> {
    steps.retain(|step| !only_assumes(std::slice::from_ref(step)));
    steps
}

/// An `I64` that the host can compute quickly.
pub fn work(steps: &[Step]) -> Expr {
    let (mut statements, mut sum) = (0, Expr::integer(Type::I64, 0));
    for step in steps {
        let more = match step {
            Step::Loop { most_trips, body, .. } => plain(
                BinaryOp::Mul,
                index(Type::I64, most_trips.clone().unwrap_or(UNKNOWN_TRIPS.into())),
                work(body),
            ),
            Step::If { then, otherwise, .. } | Step::When { then, otherwise, .. } => {
                plain(BinaryOp::Add, work(then), work(otherwise))
            }
            Step::Assign(_) => Expr::integer(Type::I64, 1),
            Step::Assume(_) => continue,
        };
        match crate::arithmetic::constant(&more) {
            Some(count) => statements = i64::saturating_add(statements, count as i64),
            None => sum = plain(BinaryOp::Add, sum, more),
        }
    }
    plain(BinaryOp::Add, sum, Expr::integer(Type::I64, statements))
}

/// Removes the assignments to `cells` that nothing reads, and what is then empty.
pub fn prune(steps: Vec<Step>, cells: &BTreeMap<Array, bool>) -> Vec<Step> {
    let mut live = cells.iter().filter(|(_, kept)| **kept).map(|(cell, _)| *cell).collect();
    Pruner { cells, heads: BTreeMap::new() }.block(&steps, &mut live)
}

struct Pruner<'c> {
    cells: &'c BTreeMap<Array, bool>,
    /// What has been found live at the top of each loop, so that nested loops converge together.
    heads: BTreeMap<Counter, BTreeSet<Array>>,
}

impl Pruner<'_> {
    fn read(&self, expr: &Expr, live: &mut BTreeSet<Array>) {
        expr.visit(&mut |expr| match &expr.kind {
            ExprKind::Load(access) if self.cells.contains_key(&access.array) => {
                live.insert(access.array);
            }
            _ => {}
        });
    }

    fn block(&mut self, steps: &[Step], live: &mut BTreeSet<Array>) -> Vec<Step> {
        let mut kept: Vec<Step> = steps.iter().rev().filter_map(|step| self.step(step, live)).collect();
        kept.reverse();
        kept
    }

    fn arms(
        &mut self,
        then: &[Step],
        otherwise: &[Step],
        live: &mut BTreeSet<Array>,
    ) -> (Vec<Step>, Vec<Step>) {
        let mut other = live.clone();
        let arms = (self.block(then, live), self.block(otherwise, &mut other));
        live.extend(other);
        arms
    }

    fn step(&mut self, step: &Step, live: &mut BTreeSet<Array>) -> Option<Step> {
        match step {
            Step::Assume(_) => Some(step.clone()),
            Step::Assign(statement) => {
                let target = statement.target.array;
                if self.cells.contains_key(&target) && !live.remove(&target) && !sets_errno(&statement.value)
                {
                    return None;
                }
                self.read(&statement.value, live);
                Some(step.clone())
            }
            Step::If { cond, then, otherwise } => match self.arms(then, otherwise, live) {
                (then, otherwise) if then.is_empty() && otherwise.is_empty() => None,
                (then, otherwise) if then.is_empty() => {
                    Some(Step::If { cond: !cond.clone(), then: otherwise, otherwise: then })
                }
                (then, otherwise) => Some(Step::If { cond: cond.clone(), then, otherwise }),
            },
            Step::When { truth, then, otherwise, line } => {
                let (then, otherwise) = self.arms(then, otherwise, live);
                if !only_assumes(&then) || !only_assumes(&otherwise) {
                    self.read(truth, live);
                }
                (!then.is_empty() || !otherwise.is_empty()).then(|| Step::When {
                    truth: truth.clone(),
                    then,
                    otherwise,
                    line: *line,
                })
            }
            Step::Loop { counter, first, last, most_trips, body } => loop {
                live.extend(self.heads.get(counter).into_iter().flatten());
                let mut inside = live.clone();
                let body = self.block(body, &mut inside);
                if inside.is_subset(live) {
                    let (counter, first, last, most_trips) =
                        (*counter, first.clone(), last.clone(), most_trips.clone());
                    return (!body.is_empty()).then_some(Step::Loop {
                        counter,
                        first,
                        last,
                        most_trips,
                        body,
                    });
                }
                self.heads.entry(*counter).or_default().extend(inside);
            },
        }
    }
}

pub fn statements_in(nodes: &mut [Node]) -> Vec<&mut Statement> {
    let mut found = Vec::new();
    for node in nodes {
        match node {
            Node::Statement(statement) => found.push(statement),
            Node::Loop(inner) => found.extend(statements_in(&mut inner.body)),
            Node::If { then, otherwise, .. } => {
                found.extend(statements_in(then).into_iter().chain(statements_in(otherwise)))
            }
            Node::Assume(_) => {}
        }
    }
    found
}

/// The one statement among the nodes, if the others only assume.
fn sole_statement(nodes: &mut [Node]) -> Option<&mut Statement> {
    let alone = statements_in(nodes).len() == 1;
    nodes
        .iter_mut()
        .find_map(|node| if let Node::Statement(statement) = node { Some(statement) } else { None })
        .filter(|_| alone)
}

fn guard(statement: &mut Statement, truth: Expr) {
    statement.when = Some(match statement.when.take() {
        Some(inner) => Expr::select(truth, inner, Expr::integer(Type::I32, 0)),
        None => truth,
    });
}

impl<L: Language> Builder<L> {
    /// `around` is the innermost loop.
    pub fn lower(&mut self, steps: Vec<Step>, around: Option<Counter>) -> Modelled<Vec<Node>> {
        let mut nodes = Vec::new();
        for step in steps {
            match step {
                Step::Assign(statement) => nodes.push(Node::Statement(statement)),
                Step::Assume(cond) => nodes.push(Node::Assume(cond)),
                Step::Loop { counter, first, last, body, .. } => {
                    nodes.push(Node::Loop(Loop {
                        counter,
                        first,
                        last,
                        body: self.lower(body, Some(counter))?,
                    }));
                }
                Step::If { cond, then, otherwise } => {
                    nodes.push(Node::If {
                        cond,
                        then: self.lower(then, around)?,
                        otherwise: self.lower(otherwise, around)?,
                    });
                }
                Step::When { truth, then, otherwise, line } => {
                    let (mut then, mut otherwise) =
                        (self.lower(then, around)?, self.lower(otherwise, around)?);
                    nodes.extend(self.predicate(truth, &mut then, &mut otherwise, around, line)?);
                    nodes.extend(then.into_iter().chain(otherwise));
                }
            }
        }
        Ok(nodes)
    }

    /// Makes both arms conditional on `truth`. Gives the statement that must keep its value first, if any.
    fn predicate(
        &mut self,
        truth: Expr,
        then: &mut Vec<Node>,
        otherwise: &mut [Node],
        around: Option<Counter>,
        line: u32,
    ) -> Modelled<Option<Node>> {
        let counts = (statements_in(then).len(), statements_in(otherwise).len());
        match (sole_statement(then), sole_statement(otherwise)) {
            _ if counts == (0, 0) => return Ok(None),
            (Some(a), Some(b)) if a.target == b.target && a.when.is_none() && b.when.is_none() => {
                b.value = selected(truth, a.value.clone(), b.value.clone());
                then.retain(|node| !matches!(node, Node::Statement(_)));
                return Ok(None);
            }
            (Some(only), None) | (None, Some(only)) if counts.0 + counts.1 == 1 => {
                let truth = if counts.0 == 1 { truth } else { negated(truth) };
                let old = Expr::load(only.value.ty, only.target.clone());
                // Storing the old value again is safe only where no other thread can see it.
                match extremum(&truth, &only.value, &old)
                    .filter(|_| only.when.is_none() && self.is_own(only.target.array))
                {
                    Some(value) => only.value = value,
                    None => guard(only, truth),
                }
                return Ok(None);
            }
            _ => {}
        }
        let local = self.new_local("condition");
        self.locals.last_mut().into_iter().for_each(|local| local.fresh_in = around);
        let target = self.element(&local, Type::I32)?;
        let kept = Expr::load(Type::I32, target.clone());
        statements_in(then).into_iter().for_each(|statement| guard(statement, kept.clone()));
        statements_in(otherwise).into_iter().for_each(|statement| guard(statement, negated(kept.clone())));
        Ok(Some(Node::Statement(Statement { when: None, target, value: truth, line })))
    }

    fn is_own(&self, place: Array) -> bool {
        use super::value::{Base, Place, Pointer};
        let place = &self.places[cranelift_entity::EntityRef::index(place)];
        matches!(place, Place::Element(Pointer { base: Base::Local(_) | Base::Copy(_), .. }, _))
    }
}
