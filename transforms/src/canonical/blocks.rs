//! Loops that were blocked by hand, for some cache of the past: a loop over blocks and one within a block
//! become one loop again, in the place of the inner.

use nestwise_ir::{Affine, Array, Atom, Cond, Counter, Loop, Nest, Node, Storage};

use super::{any_value, mapped, statements};
use crate::isl::Parameters;
use crate::model::Model;
use crate::{dependences, legality, linear, privatize};

/// The same statement instances in the unblocked order, if there are blocks.
pub fn joined(nest: &Nest) -> Option<Nest> {
    let mut body = mapped(&nest.body, &mut Affine::clone);
    (!any_value(&body, Affine::is_indirect) && join_within(&mut body, nest))
        .then(|| Nest { body, ..nest.clone() })
}

/// Whether the unblocked order keeps every dependence of the blocked one.
pub fn may_join(blocked: &Nest, joined: &Nest, parameters: &Parameters, context: &[Affine]) -> bool {
    let [mut before, after] =
        [blocked, joined].map(|nest| Model::new(nest, parameters.clone(), context.to_vec()));
    for array in blocked.arrays.keys() {
        if let Storage::Local { rank: 0, fresh_in: fresh_in @ None } = &mut before.nest.arrays[array].storage
        {
            *fresh_in = loop_that_sets_first(&joined.body, array);
        }
        privatize::expand_to_declaration(&mut before, array);
    }
    let is_numbered_alike =
        [&before, &after].iter().all(|model| model.actions.len() == statements(&blocked.body).len());
    is_numbered_alike
        && dependences::compute(&before)
            .is_ok_and(|all| legality::check_dependences(&before, &after.source, &all).is_ok())
}

/// The loop that holds all uses of a scalar, if each iteration sets it before it reads it.
fn loop_that_sets_first(nodes: &[Node], scalar: Array) -> Option<Counter> {
    let is_used = |node: &&Node| {
        let inside = statements(std::slice::from_ref(node));
        inside.iter().flat_map(|statement| statement.accesses()).any(|access| access.array == scalar)
    };
    let [Node::Loop(only)] = nodes.iter().filter(is_used).collect::<Vec<_>>()[..] else { return None };
    match only.body.iter().find(is_used)? {
        Node::Statement(first) => {
            let sets = first.when.is_none() && first.loads().iter().all(|load| load.array != scalar);
            sets.then_some(only.counter)
        }
        _ => loop_that_sets_first(&only.body, scalar),
    }
}

fn join_within(nodes: &mut [Node], nest: &Nest) -> bool {
    let mut changed = false;
    for node in nodes {
        while let Node::Loop(blocks) = node
            && !nest.arrays.values().any(|info| is_declared_in(&info.storage, blocks.counter))
            && let Some(rest) = without(blocks, &blocks.body)
        {
            (*node, changed) = (Node::Loop(rest), true);
        }
        changed |= match node {
            Node::Loop(inner) => join_within(&mut inner.body, nest),
            Node::If { then, otherwise, .. } => join_within(then, nest) | join_within(otherwise, nest),
            Node::Statement(_) | Node::Assume(_) => false,
        };
    }
    changed
}

fn is_declared_in(storage: &Storage, counter: Counter) -> bool {
    matches!(storage, Storage::Local { fresh_in, .. } if *fresh_in == Some(counter))
}

/// The perfect nest `body`, with one of its loops running through all the blocks.
fn without(blocks: &Loop, body: &[Node]) -> Option<Loop> {
    let [Node::Loop(inner)] = body else { return None };
    through_all(blocks, inner).or_else(|| {
        let is_free = !inner.first.mentions(blocks.counter) && !inner.last.mentions(blocks.counter);
        let rest = is_free.then(|| without(blocks, &inner.body))??;
        Some(Loop {
            body: vec![Node::Loop(rest)],
            first: inner.first.clone(),
            last: inner.last.clone(),
            ..*inner
        })
    })
}

/// `within` counts either from the start of its block, or from where the block before ended.
fn through_all(blocks: &Loop, within: &Loop) -> Option<Loop> {
    let (block, mut ends) = (blocks.counter, least_of(&within.last));
    let span = |end: &Affine| (end.clone() - within.first.clone()).as_constant();
    let full = ends.remove(ends.iter().position(|end| span(end).is_some())?);
    let size = span(&full)?.checked_add(1).filter(|size| (2..1 << 20).contains(size))?;
    let shift = if within.first.mentions(block) { 0.into() } else { Affine::from(block) * size };
    let [first, full] = [within.first.clone(), full].map(|bound| bound + shift.clone());
    let ends: Vec<Affine> = ends.into_iter().map(|end| end + shift.clone()).collect();
    let local = Affine::from(within.counter) - shift;
    let body = mapped(&within.body, &mut |value| value.substitute(within.counter, &local));
    let abuts = first.coefficient(block) == size && linear::is_linear_in(&first, block);
    let mentions_block = |value: &Affine| value.mentions(block);
    if !abuts || ends.iter().any(mentions_block) || any_value(&body, mentions_block) {
        return None;
    }
    // The end of the last block says nothing if no further block could start before another end.
    let mut further = vec![!Cond::at_most(block, blocks.last.clone())];
    further.extend(ends.iter().map(|end| Cond::at_most(first.clone(), end.clone())));
    let is_needed = linear::feasible(&linear::conjuncts(&linear::linearize(&Cond::all(further))).0);
    let last = ends
        .into_iter()
        .chain(is_needed.then(|| full.substitute(block, &blocks.last)))
        .reduce(Affine::lesser)?;
    Some(Loop { counter: within.counter, first: first.substitute(block, &blocks.first), last, body })
}

/// The values of which this one is the least.
fn least_of(value: &Affine) -> Vec<Affine> {
    let Some((minimum @ Atom::Min(a, b), _)) =
        value.terms().iter().find(|term| matches!(term, (Atom::Min(..), 1)))
    else {
        return vec![value.clone()];
    };
    let rest = value.clone() - Affine::from(minimum.clone());
    [a, b].into_iter().flat_map(|arm| least_of(&(rest.clone() + Affine::clone(arm)))).collect()
}
