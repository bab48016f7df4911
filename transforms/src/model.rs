//! The polyhedral model: statements with their domains, their order in the source, and their dependences.

use std::collections::BTreeMap;

use nestwise_ir::{Access, Affine, Array, Cond, Counter, Expr, ExprKind, Nest, Node, Statement, Storage};

use crate::dependences::Dependence;
use crate::isl::Parameters;
use crate::linear;
use crate::reductions::reduction;
use crate::sources::KnownSources;
use crate::tree::{ActionId, Leaf, Tree};

#[derive(Clone)]
pub struct Model {
    /// For its tables, to which temporaries and their counters are added. Its body is empty.
    pub nest: Nest,
    pub parameters: Parameters,
    /// What the guard establishes about the parameters.
    pub context: Vec<Affine>,
    pub actions: Vec<Action>,
    pub source: Vec<Tree>,
    /// Each local array, with how many of its first subscripts are the counters of the loops it is private to.
    pub private_depth: BTreeMap<Array, usize>,
    pub dependences: Vec<Dependence>,
    /// The outputs and inputs that could be one array in the source.
    pub in_place: Vec<(Array, Array)>,
    pub known_sources: KnownSources,
}

/// A statement with the iterations in which it runs.
#[derive(Clone, Debug)]
pub struct Action {
    pub counters: Vec<Counter>,
    pub domain: Cond,
    pub statement: Statement,
    /// Tells apart the pieces of a split loop.
    pub piece: usize,
}

/// A load, and what must hold for it to happen.
pub struct Read<'a> {
    pub access: &'a Access,
    pub cond: Cond,
    /// It also depends on a condition on data.
    pub uncertain: bool,
    /// It is the running value of a reduction.
    pub accumulates: bool,
}

impl Model {
    pub fn new(nest: &Nest, parameters: Parameters, context: Vec<Affine>) -> Model {
        let tables = Nest { body: Vec::new(), ..nest.clone() };
        let (actions, source, private_depth, dependences, in_place) = Default::default();
        let mut model = Model {
            known_sources: KnownSources::default(),
            nest: tables,
            parameters,
            context,
            actions,
            source,
            private_depth,
            dependences,
            in_place,
        };
        model.source = model.add_nodes(&nest.body, &[], &Cond::TRUE);
        model
    }

    fn add_nodes(&mut self, nodes: &[Node], counters: &[Counter], domain: &Cond) -> Vec<Tree> {
        let narrowed = |cond: Cond| Cond::all([domain.clone(), linear::linearize(&cond)]);
        let mut trees = Vec::new();
        for node in nodes {
            match node {
                Node::Loop(inner) => {
                    let counters = [counters, &[inner.counter]].concat();
                    let body = self.add_nodes(&inner.body, &counters, &narrowed(range_of(inner)));
                    trees.extend((!body.is_empty()).then(|| Tree::plain_loop(body)));
                }
                Node::If { cond, then, otherwise } => {
                    trees.extend(self.add_nodes(then, counters, &narrowed(cond.clone())));
                    trees.extend(self.add_nodes(otherwise, counters, &narrowed(!cond.clone())));
                }
                Node::Statement(statement) => trees.extend(self.add_action(Action {
                    counters: counters.to_vec(),
                    domain: domain.clone(),
                    statement: statement.clone(),
                    piece: 0,
                })),
                Node::Assume(_) => {}
            }
        }
        trees
    }

    /// Its leaf in source order, unless it never runs.
    pub fn add_action(&mut self, mut action: Action) -> Option<Tree> {
        let (mut constraints, rest) = linear::conjuncts(&action.domain);
        let facts = [&self.context[..], &constraints].concat();
        let (more, rest) = linear::conjuncts(&linear::simplify(&facts, &rest));
        more.into_iter().for_each(|constraint| linear::add_constraint(&mut constraints, constraint));
        if rest == Cond::FALSE || !linear::feasible(self.context.iter().chain(&constraints)) {
            return None;
        }
        action.domain = Cond::all([linear::all_hold(constraints), rest]);
        let dims = action.counters.iter().map(|&counter| counter.into()).collect();
        self.actions.push(action);
        Some(Tree::Leaf(Leaf { action: self.actions.len() - 1, dims }))
    }

    /// Puts any number of actions, with the same counters, in the place of each.
    pub fn replace_actions(&mut self, replace: &mut dyn FnMut(ActionId, Action) -> Vec<Action>) {
        fn rebuild(
            model: &mut Model,
            trees: Vec<Tree>,
            replace: &mut dyn FnMut(ActionId) -> Vec<Action>,
        ) -> Vec<Tree> {
            let mut rebuilt = Vec::new();
            for tree in trees {
                match tree {
                    Tree::Leaf(leaf) => {
                        rebuilt.extend(
                            replace(leaf.action).into_iter().filter_map(|action| model.add_action(action)),
                        );
                    }
                    Tree::Loop(marks, body) => {
                        let body = rebuild(model, body, replace);
                        rebuilt.extend((!body.is_empty()).then_some(Tree::Loop(marks, body)));
                    }
                }
            }
            rebuilt
        }
        let (actions, source) = (std::mem::take(&mut self.actions), std::mem::take(&mut self.source));
        self.source = rebuild(self, source, &mut |id| replace(id, actions[id].clone()));
    }

    pub fn is_temporary(&self, array: Array) -> bool {
        matches!(self.nest.arrays[array].storage, Storage::Local { .. })
    }

    pub fn users_of(&self, array: Array) -> Vec<ActionId> {
        let uses =
            |id: &ActionId| self.actions[*id].statement.accesses().iter().any(|access| access.array == array);
        (0..self.actions.len()).filter(uses).collect()
    }

    /// Where the action runs, given what the guard establishes.
    pub fn guarded_domain(&self, id: ActionId) -> Cond {
        Cond::all([self.actions[id].domain.clone(), linear::all_hold(self.context.iter().cloned())])
    }

    pub fn deepest(&self) -> usize {
        self.actions.iter().map(Action::freedom).max().unwrap_or(0)
    }
}

pub fn range_of(inner: &nestwise_ir::Loop) -> Cond {
    Cond::all([
        Cond::at_most(inner.first.clone(), inner.counter),
        Cond::at_most(inner.counter, inner.last.clone()),
    ])
}

pub fn tuple_name(id: ActionId) -> String {
    format!("S{id}")
}

pub fn action_named(name: &str) -> ActionId {
    name[1..].parse().expect("isl keeps the names of tuples")
}

impl Action {
    /// The dimension of its domain.
    pub fn freedom(&self) -> usize {
        let constraints = linear::conjuncts(&self.domain).0;
        let pins = linear::equalities(&constraints).filter(|pin| !linear::counters_in([*pin]).is_empty());
        self.counters.len().saturating_sub(pins.count() / 2)
    }

    /// Whether it is known which elements it writes.
    pub fn surely_writes(&self) -> bool {
        let mut direct = !self.statement.target.subscripts.iter().any(Affine::is_indirect);
        self.domain.visit(&mut |value| direct &= !value.is_indirect());
        direct && self.statement.when.is_none()
    }

    pub fn shared_loops(&self, other: &Action) -> usize {
        self.counters.iter().zip(&other.counters).take_while(|(a, b)| a == b).count()
    }
}

pub fn reads(statement: &Statement) -> Vec<Read<'_>> {
    fn walk<'a>(
        expr: &'a Expr,
        cond: &Cond,
        uncertain: bool,
        running: Option<&Expr>,
        found: &mut Vec<Read<'a>>,
    ) {
        match &expr.kind {
            ExprKind::Load(access) => {
                let accumulates = running.is_some_and(|running| std::ptr::eq(running, expr));
                found.push(Read { access, cond: cond.clone(), uncertain, accumulates });
            }
            ExprKind::Select(test, then, otherwise) => {
                walk(test, cond, uncertain, running, found);
                for (arm, taken) in [(then, true), (otherwise, false)] {
                    let (needed, exact) = affine_part(test, taken);
                    walk(arm, &Cond::all([cond.clone(), needed]), uncertain || !exact, running, found);
                }
            }
            _ => {
                expr.operands().into_iter().for_each(|operand| walk(operand, cond, uncertain, running, found))
            }
        }
    }
    let (mut found, running) = (Vec::new(), reduction(statement).map(|found| found.running));
    statement.when.iter().for_each(|when| walk(when, &Cond::TRUE, false, None, &mut found));
    let (cond, exact) = statement.when.as_ref().map_or((Cond::TRUE, true), |when| affine_part(when, true));
    walk(&statement.value, &cond, !exact, running, &mut found);
    found
}

/// What follows about counters from a test having this outcome, and whether that is all there is to it.
pub fn affine_part(test: &Expr, outcome: bool) -> (Cond, bool) {
    match &test.kind {
        ExprKind::Test(cond) => (if outcome { cond.clone() } else { !cond.clone() }, true),
        ExprKind::Constant(bits) => (if (*bits != 0) == outcome { Cond::TRUE } else { Cond::FALSE }, true),
        ExprKind::Select(first, then, otherwise) => {
            let parts = [(first, true), (then, outcome), (first, false), (otherwise, outcome)];
            let [a, b, c, d] = parts.map(|(part, outcome)| affine_part(part, outcome));
            (Cond::any([Cond::all([a.0, b.0]), Cond::all([c.0, d.0])]), a.1 && b.1 && d.1)
        }
        _ => (Cond::TRUE, false),
    }
}
