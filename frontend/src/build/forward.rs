//! Tidies what unrolling leaves: the elements of small arrays become scalars, and chains of assignments to a
//! scalar become one expression. Analysis takes time for each pair of statements.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;
use nestwise_ir::{Array, Expr, ExprKind, Node, Statement};
use rustc_hash::FxHashMap;

use super::draft::{sets_errno, statements_in};
use super::expressions::operations;
use super::expressions::unfuse;
use super::value::{Base, Place};
use super::{Builder, Language};

const LONGEST_FORWARDED: usize = 400;

/// For each scalar of the nest's own, the blocks that read it, by their number in source order.
type Readers = BTreeMap<Array, BTreeSet<usize>>;

impl<L: Language> Builder<L> {
    pub fn tidy_unrolled(&mut self, nodes: &mut Vec<Node>) {
        let mut readers: Readers =
            self.scalarize(nodes).into_iter().map(|cell| (cell, BTreeSet::new())).collect();
        each_block(nodes, &mut 0, &mut |block, number| {
            for node in block {
                let Node::Statement(statement) = node else { continue };
                for load in statement.loads() {
                    readers.entry(load.array).and_modify(|blocks| _ = blocks.insert(number));
                }
            }
        });
        each_block(nodes, &mut 0, &mut |block, number| {
            let mut at = 0;
            while at < block.len() {
                match users(block, at, number, &readers) {
                    Some(users) => forward(block, at, &users),
                    None => at += 1,
                }
            }
        });
    }

    /// Gives one place to each element of the locals that have only constant subscripts, and returns those places.
    fn scalarize(&mut self, nodes: &mut [Node]) -> Vec<Array> {
        let mut statements = statements_in(nodes);
        let mut uses = BTreeMap::<usize, BTreeMap<Array, Option<i128>>>::new();
        for access in statements.iter().flat_map(|statement| statement.accesses()) {
            if let Place::Element(pointer, _) = &self.places[access.array.index()]
                && let Base::Local(local) = pointer.base
            {
                uses.entry(local).or_default().insert(access.array, pointer.offset().as_constant());
            }
        }
        let (mut cells, mut renamed) = (FxHashMap::default(), BTreeMap::new());
        for (local, places) in uses.iter().filter(|(_, places)| places.values().all(Option::is_some)) {
            for (&place, offset) in places {
                let cell = *cells.entry((local, offset)).or_insert_with(|| {
                    self.locals.push(self.locals[*local].clone());
                    let element =
                        Place::Element(Base::Local(self.locals.len() - 1).into(), self.place_type(place));
                    self.access(element, Vec::new()).array
                });
                renamed.insert(place, cell);
            }
        }
        for statement in &mut statements {
            statement.map_accesses(&mut |access| {
                access.array = *renamed.get(&access.array).unwrap_or(&access.array)
            });
        }
        renamed.into_values().collect()
    }
}

fn each_block(nodes: &mut Vec<Node>, count: &mut usize, visit: &mut dyn FnMut(&mut Vec<Node>, usize)) {
    *count += 1;
    visit(nodes, *count);
    for node in nodes {
        match node {
            Node::Loop(inner) => each_block(&mut inner.body, count, visit),
            Node::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|arm| each_block(arm, count, visit))
            }
            Node::Statement(_) | Node::Assume(_) => {}
        }
    }
}

/// The statements that read what the one at `at` assigns, if its value can be written into them instead.
fn users(block: &mut [Node], at: usize, number: usize, readers: &Readers) -> Option<Vec<usize>> {
    let (before, after) = block.split_at_mut(at + 1);
    let Node::Statement(source @ Statement { when: None, .. }) = &before[at] else { return None };
    let (cell, operands) = (source.target.array, source.loads());
    let blocks = readers.get(&cell).filter(|_| !sets_errno(&source.value))?;
    let reads = |statement: &Statement| statement.loads().iter().filter(|load| load.array == cell).count();
    // Places other than the scalars may be any memory.
    let overwrites = |target: Array| {
        let is_memory = |array: Array| !readers.contains_key(&array);
        operands.iter().any(|load| load.array == target || is_memory(load.array) && is_memory(target))
    };
    let (mut users, mut uses, mut is_stale, mut is_dead) = (Vec::new(), 0, false, false);
    for (position, node) in (at + 1..).zip(after) {
        let is_plain = matches!(node, Node::Statement(_));
        for statement in statements_in(std::slice::from_mut(node)) {
            let count = reads(statement);
            if count > 0 {
                let certain = certain_reads(statement.when.as_ref().unwrap_or(&statement.value), cell);
                let length = operations(&statement.value) + count * operations(&source.value);
                if !is_plain || is_stale || certain < count || length > LONGEST_FORWARDED {
                    return None;
                }
                users.push(position);
                uses += count;
            }
            if statement.target.array == cell {
                is_dead = (is_plain && statement.when.is_none()).then_some(true)?;
            }
            is_stale |= overwrites(statement.target.array);
        }
        if is_dead {
            break;
        }
    }
    let is_read_earlier =
        before.iter().any(|node| matches!(node, Node::Statement(earlier) if reads(earlier) > 0));
    let is_dead = is_dead || !is_read_earlier && blocks.iter().all(|&other| other == number);
    (is_dead && (uses <= 1 || is_cheap(&source.value))).then_some(users)
}

/// Those that no `?:` protects.
fn certain_reads(expr: &Expr, cell: Array) -> usize {
    match &expr.kind {
        ExprKind::Load(access) => usize::from(access.array == cell),
        ExprKind::Select(test, ..) => certain_reads(test, cell),
        _ => expr.operands().into_iter().map(|operand| certain_reads(operand, cell)).sum(),
    }
}

fn is_cheap(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Convert(operand) => is_cheap(operand),
        kind => matches!(kind, ExprKind::Load(_) | ExprKind::Constant(_) | ExprKind::Param(_)),
    }
}

fn forward(block: &mut Vec<Node>, at: usize, users: &[usize]) {
    let Node::Statement(Statement { target, mut value, .. }) = block.remove(at) else { return };
    unfuse(&mut value);
    for user in users {
        let Node::Statement(statement) = &mut block[user - 1] else { continue };
        statement.visit_mut(&mut |expr| {
            if matches!(&expr.kind, ExprKind::Load(access) if *access == target) {
                *expr = value.clone();
            }
        });
    }
}
