//! Takes out of a nest what only says how it was spelled, so that recipes for the plain spelling fit.

mod blocks;
mod carried;
mod short_loops;

use nestwise_ir::{Affine, Nest, Node};

pub use carried::carried_scalars;

use crate::isl::Parameters;

/// For describing a nest. Its blocks are joined even where dependences forbid that, so it must not be run.
pub fn outline(nest: &Nest) -> Nest {
    short_loops::unrolled(outline_with_short_loops(nest))
}

pub fn outline_with_short_loops(nest: &Nest) -> Nest {
    blocks::joined(nest).unwrap_or_else(|| nest.clone())
}

/// A nest that computes the same, wherever the guard of the given one passes.
pub(crate) fn equivalent(nest: &Nest, parameters: &Parameters, context: &[Affine]) -> Nest {
    let joined = blocks::joined(nest).filter(|joined| blocks::may_join(nest, joined, parameters, context));
    carried::recomputed(short_loops::unrolled(joined.unwrap_or_else(|| nest.clone())))
}

/// Changes every bound, condition and subscript. Assumptions are left out, being the guard's business.
fn mapped(nodes: &[Node], change: &mut dyn FnMut(&Affine) -> Affine) -> Vec<Node> {
    let map = |node: &Node| {
        Some(match node {
            Node::Loop(inner) => Node::Loop(nestwise_ir::Loop {
                counter: inner.counter,
                first: change(&inner.first),
                last: change(&inner.last),
                body: mapped(&inner.body, change),
            }),
            Node::If { cond, then, otherwise } => Node::If {
                cond: cond.map(change),
                then: mapped(then, change),
                otherwise: mapped(otherwise, change),
            },
            Node::Statement(statement) => {
                let mut statement = statement.clone();
                statement.map_affine(change);
                Node::Statement(statement)
            }
            Node::Assume(_) => return None,
        })
    };
    nodes.iter().filter_map(map).collect()
}

fn any_value(nodes: &[Node], test: impl Fn(&Affine) -> bool) -> bool {
    let mut found = false;
    mapped(nodes, &mut |value| {
        found |= test(value);
        value.clone()
    });
    found
}

fn statements(nodes: &[Node]) -> Vec<&nestwise_ir::Statement> {
    let each = nodes.iter().flat_map(|node| match node {
        Node::Loop(inner) => statements(&inner.body),
        Node::If { then, otherwise, .. } => [statements(then), statements(otherwise)].concat(),
        Node::Statement(statement) => vec![statement],
        Node::Assume(_) => Vec::new(),
    });
    each.collect()
}
