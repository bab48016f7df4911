//! Steps that change the order of loops and statements.

use super::{Edit, Focus, isolate};
use crate::model::Model;
use crate::roles::{Part, parts};
use crate::tree::{self, Tree, position_of};
use crate::{LoopName, Refusal, legality};

pub fn interchange(focus: &Focus, a: LoopName, b: LoopName) -> Edit {
    let (a, b) = (focus.find(a)?, focus.find(b)?);
    let (outer, inner) = (a.min(b), a.max(b));
    let mut order: Vec<usize> = (0..=inner - outer).collect();
    order.swap(0, inner - outer);
    focus.attempt(|trees| {
        if isolate(focus.model, trees, focus.action, outer, inner) == outer {
            let path = position_of(trees, focus.action).path;
            tree::at_mut(trees, &path[..=outer]).permute(outer, &order);
        }
    })
}

pub fn reverse(focus: &Focus, name: LoopName) -> Edit {
    let depth = focus.find(name)?;
    focus.attempt(|trees| {
        tree::at_mut(trees, focus.path_to(depth)).change_dims(&mut |dims| dims[depth] = -dims[depth].clone())
    })
}

/// Adds `factor` times the counter of `by` to that of `skewed`.
pub fn skew(focus: &Focus, skewed: LoopName, by: LoopName, factor: i64) -> Edit {
    let (skewed, by) = (focus.find(skewed)?, focus.find(by)?);
    if skewed == by || skewed + tree::at(focus.trees, focus.path_to(skewed)).chain_length() <= by {
        return None;
    }
    focus.attempt(|trees| {
        let subtree = tree::at_mut(trees, focus.path_to(skewed));
        subtree.change_dims(&mut |dims| dims[skewed] = dims[skewed].clone() + dims[by].clone() * factor);
    })
}

/// Moves the sum loops innermost, so that their running values can stay in registers.
pub fn sink(focus: &Focus) -> Edit {
    let (part, innermost) = (&focus.part, focus.part.loops.len() - 1);
    let misplaced = |sum: &&usize| part.points.iter().any(|other| other > sum && !part.sums.contains(other));
    let first_point = part.loops.iter().rposition(|marks| marks.is_tile()).map_or(0, |tile| tile + 1);
    // A time loop cannot sink, but the sums inside it may.
    let mut attempts =
        part.sums.iter().filter(misplaced).filter(|&&sum| part.is_hot && sum >= first_point).map(|&outer| {
            let mut order: Vec<usize> = (0..=innermost - outer).collect();
            order.sort_by_key(|offset| part.sums.contains(&(outer + offset)));
            let mut isolated = true;
            let edit = focus.attempt(|trees| {
                isolated = isolate(focus.model, trees, focus.action, outer, innermost) == outer;
                if isolated {
                    let path = position_of(trees, focus.action).path;
                    tree::at_mut(trees, &path[..=outer]).permute(outer, &order);
                }
            });
            edit.filter(|_| isolated)
        });
    attempts.find_map(|edit| edit.filter(Result::is_ok))
}

/// Delays the named loop of each innermost loop by `amount` more than that of the one before.
pub fn shift(model: &Model, trees: &mut Vec<Tree>, name: LoopName, amount: i64) -> Result<(), Refusal> {
    let mut in_order: Vec<Part> =
        parts(model, trees).into_iter().filter_map(|action| Part::of(model, trees, action)).collect();
    in_order.sort_by(|a, b| a.path.cmp(&b.path));
    let mut loops: Vec<&[usize]> =
        in_order.iter().filter_map(|part| Some(&part.path[..=part.find(name, model, trees)?])).collect();
    loops.dedup();
    for (path, count) in loops.into_iter().zip(0..) {
        let depth = path.len() - 1;
        tree::at_mut(trees, path).change_dims(&mut |dims| dims[depth] = dims[depth].clone() + amount * count);
    }
    legality::check(model, trees)
}

/// Merges neighbouring loops, down to `levels` loops below where they part.
pub fn fuse(model: &Model, trees: &mut Vec<Tree>, levels: usize) -> Result<(), Refusal> {
    let mut outcome = Outcome::default();
    fuse_inside(model, trees, &[], levels, &mut outcome);
    outcome.result()
}

fn fuse_inside(model: &Model, trees: &mut Vec<Tree>, path: &[usize], levels: usize, outcome: &mut Outcome) {
    let mut index = 0;
    while levels > 0 && index < tree::body_mut(trees, path).len() {
        let mut levels_left = levels;
        loop {
            let mut fused = trees.clone();
            let body = tree::body_mut(&mut fused, path);
            let [Tree::Loop(a, first), Tree::Loop(b, second), ..] = &mut body[index..] else { break };
            if a != b {
                break;
            }
            first.append(second);
            body.remove(index + 1);
            if !outcome.adopt(model, trees, fused) {
                break;
            }
            levels_left = levels - 1;
        }
        if let Tree::Loop(..) = tree::body_mut(trees, path)[index] {
            fuse_inside(model, trees, &[path, &[index]].concat(), levels_left, outcome);
        }
        index += 1;
    }
}

/// Swaps neighbouring statements and loops, in pairs, wherever that is legal.
pub fn reorder(model: &Model, trees: &mut Vec<Tree>) -> Result<(), Refusal> {
    let (mut outcome, mut bodies) = (Outcome::default(), vec![Vec::new()]);
    while let Some(path) = bodies.pop() {
        let (count, mut index) = (tree::body_mut(trees, &path).len(), 0);
        while index + 1 < count {
            let mut swapped = trees.clone();
            tree::body_mut(&mut swapped, &path).swap(index, index + 1);
            index += 1 + usize::from(outcome.adopt(model, trees, swapped));
        }
        let loops = tree::body_mut(trees, &path)
            .iter()
            .enumerate()
            .filter(|(_, inner)| matches!(inner, Tree::Loop(..)));
        bodies.extend(loops.map(|(index, _)| [&path[..], &[index]].concat()));
    }
    outcome.result()
}

#[derive(Default)]
struct Outcome {
    changed: bool,
    refusal: Option<Refusal>,
}

impl Outcome {
    fn adopt(&mut self, model: &Model, trees: &mut Vec<Tree>, proposed: Vec<Tree>) -> bool {
        match legality::check(model, &proposed) {
            Ok(()) => (*trees, self.changed) = (proposed, true),
            Err(why) => {
                self.refusal.get_or_insert(why);
                return false;
            }
        }
        true
    }

    fn result(self) -> Result<(), Refusal> {
        self.refusal.filter(|_| !self.changed).map_or(Ok(()), Err)
    }
}
