//! Short loops that hide the shape of a nest. Unrolled, they leave the points around them to the lanes.

use std::ops::RangeInclusive;

use nestwise_ir::{Access, Affine, Counter, Loop, Nest, Node, Storage};

use super::{any_value, mapped, statements};
use crate::roles::{MOST_SHUFFLED, elements_apart};

const MOST_STATEMENTS: usize = 32;
const MOST_IN_WINDOW: usize = 9;

pub fn unrolled(mut nest: Nest) -> Nest {
    let body = std::mem::take(&mut nest.body);
    nest.body =
        if any_value(&body, Affine::is_indirect) { body } else { unroll_within(&mut nest, body, &[]) };
    nest
}

/// `around` has the loops outside, and whether each is long.
fn unroll_within(nest: &mut Nest, nodes: Vec<Node>, around: &[(Counter, bool)]) -> Vec<Node> {
    let mut kept = Vec::new();
    for node in nodes {
        match (node, around.last()) {
            (Node::Loop(inner), Some(&(parent, true)))
                if is_window(nest, &inner, &kept, around) || is_small_block(&inner, around) =>
            {
                kept.extend(copies(nest, vec![Node::Loop(inner)], parent));
            }
            (Node::Loop(mut inner), parent) => {
                let is_long = values(&inner, MOST_SHUFFLED as usize).is_none();
                inner.body = unroll_within(nest, inner.body, &[around, &[(inner.counter, is_long)]].concat());
                kept.extend(match parent.filter(|_| picks_components(nest, &inner, around)) {
                    Some(&(parent, _)) => copies(nest, vec![Node::Loop(inner)], parent),
                    None => vec![Node::Loop(inner)],
                });
            }
            (Node::If { cond, then, otherwise }, _) => {
                let [then, otherwise] = [then, otherwise].map(|arm| unroll_within(nest, arm, around));
                kept.push(Node::If { cond, then, otherwise });
            }
            (other, _) => kept.push(other),
        }
    }
    kept
}

/// Those of the counter, if they are from two to `most` constants.
fn values(inner: &Loop, most: usize) -> Option<RangeInclusive<i64>> {
    let (first, last) = inner.first.as_constant().zip(inner.last.as_constant())?;
    (1..most as i64).contains(&last.checked_sub(first)?).then_some(first..=last)
}

/// Whether it runs over the two to four components of each point in a long array, as in `x[3 * i + d]`.
fn picks_components(nest: &Nest, inner: &Loop, around: &[(Counter, bool)]) -> bool {
    let inside = statements(&inner.body);
    let picks = |access: &Access| {
        let apart = |counter| elements_apart(nest, access, counter);
        apart(inner.counter) == Some(1)
            && around.iter().any(|&(point, is_long)| is_long && apart(point) > Some(1))
    };
    inner.body.iter().all(|node| matches!(node, Node::Statement(_) | Node::Assume(_)))
        && values(inner, MOST_SHUFFLED as usize)
            .is_some_and(|all| inside.len() * all.count() <= MOST_STATEMENTS)
        && inside.iter().flat_map(|statement| statement.accesses()).any(picks)
}

/// Whether it completes one value from a few neighbours, as a filter of three by three does. That is a stencil,
/// and the register tiles that suit a long sum would only slow it down.
fn is_window(nest: &Nest, inner: &Loop, before: &[Node], around: &[(Counter, bool)]) -> bool {
    let (inside, point) = (statements(&inner.body), around[around.len() - 1].0);
    let is_fresh = |target: &Access| {
        matches!(nest.arrays[target.array].storage, Storage::Local { rank: 0, fresh_in: Some(owner) } if owner > point)
            || before.iter().any(|node| matches!(node, Node::Statement(first) if first.target == *target))
    };
    let slides = |access: &Access| {
        access.subscripts.iter().any(|index| index.mentions(point))
            && is_offset_by(inner.counter, access, around)
    };
    iterations(inner).is_some_and(|count| count <= MOST_IN_WINDOW && count * inside.len() <= MOST_STATEMENTS)
        && inside.iter().all(|statement| is_fresh(&statement.target))
        && inside.iter().flat_map(|statement| statement.loads()).any(slides)
}

/// Whether it works on one small matrix of many, in which lanes and tiles find no room. A sweep over equal
/// subscripts is left alone: each of its rows fills part of a vector.
fn is_small_block(inner: &Loop, around: &[(Counter, bool)]) -> bool {
    let (inside, point) = (statements(&inner.body), around[around.len() - 1].0);
    let accesses = || inside.iter().flat_map(|statement| statement.accesses());
    let in_batch = |access: &&Access| access.subscripts.iter().any(|index| index.mentions(point));
    let mut stores = inside.iter().map(|statement| &statement.target).filter(in_batch);
    inner.body.iter().any(|node| matches!(node, Node::Loop(_)))
        && unrolled_length(inner).is_some_and(|length| length <= MOST_STATEMENTS)
        && !accesses().any(|access| is_offset_by(inner.counter, access, around))
        && stores.next().is_some_and(|store| {
            accesses().filter(in_batch).any(|other| other.subscripts != store.subscripts)
        })
}

/// Whether a subscript adds the counter to one of the loops around.
fn is_offset_by(counter: Counter, access: &Access, around: &[(Counter, bool)]) -> bool {
    let has_outer = |index: &Affine| around.iter().any(|&(outer, _)| index.mentions(outer));
    access.subscripts.iter().any(|index| index.mentions(counter) && has_outer(index))
}

/// In statements, if no loop has more iterations than a point has components.
fn unrolled_length(inner: &Loop) -> Option<usize> {
    let each = inner.body.iter().map(|node| match node {
        Node::Loop(deeper) => unrolled_length(deeper),
        Node::Statement(_) => Some(1),
        Node::Assume(_) => Some(0),
        Node::If { .. } => None,
    });
    values(inner, MOST_SHUFFLED as usize)?.count().checked_mul(each.sum::<Option<usize>>()?)
}

/// Of the innermost loops together, if all loops are short.
fn iterations(inner: &Loop) -> Option<usize> {
    fn within(nodes: &[Node]) -> Option<usize> {
        let each = nodes.iter().map(|node| match node {
            Node::Loop(inner) => iterations(inner),
            Node::If { then, otherwise, .. } => Some(within(then)?.max(within(otherwise)?)),
            Node::Statement(_) | Node::Assume(_) => Some(1),
        });
        Some(each.collect::<Option<Vec<usize>>>()?.into_iter().max().unwrap_or(1))
    }
    values(inner, MOST_IN_WINDOW)?.count().checked_mul(within(&inner.body)?)
}

/// The nodes with every loop unrolled, which must all be short. `parent` takes over their variables.
fn copies(nest: &mut Nest, nodes: Vec<Node>, parent: Counter) -> Vec<Node> {
    let mut all = Vec::new();
    for node in nodes {
        match node {
            Node::Loop(inner) if let Some(values) = values(&inner, MOST_IN_WINDOW) => {
                for info in nest.arrays.values_mut() {
                    if let Storage::Local { fresh_in: Some(owner), .. } = &mut info.storage
                        && *owner == inner.counter
                    {
                        *owner = parent;
                    }
                }
                for at in values {
                    let copy = mapped(&inner.body, &mut |value| value.substitute(inner.counter, &at.into()));
                    all.extend(copies(nest, copy, parent));
                }
            }
            Node::If { cond, then, otherwise } => {
                let [then, otherwise] = [then, otherwise].map(|arm| copies(nest, arm, parent));
                all.extend(match cond.as_constant() {
                    Some(true) => then,
                    Some(false) => otherwise,
                    None => vec![Node::If { cond, then, otherwise }],
                });
            }
            other => all.push(other),
        }
    }
    all
}
