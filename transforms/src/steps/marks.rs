//! Steps that say how a loop's iterations are grouped and shared out.

use super::{Edit, Focus};
use crate::LoopName;
use crate::roles::in_lockstep;
use crate::tree::{self, Grouping, Threads, marks_mut, positions};

/// Jamming multiplies code; no target has registers for more copies of a statement than this.
const MOST_COPIES: i64 = 32;

pub fn unroll(focus: &Focus, copies: i64) -> Edit {
    group(focus, focus.part.loops.len() - 1, Grouping::Unroll(copies))
}

pub fn jam(focus: &Focus, name: LoopName, copies: i64) -> Edit {
    group(focus, focus.find(name)?, Grouping::Jam(copies))
}

fn group(focus: &Focus, depth: usize, grouping: Grouping) -> Edit {
    if !focus.part.is_hot || focus.part.loops[depth].grouping != Grouping::Single {
        return None;
    }
    let edit = in_lockstep(focus.model, focus.trees, focus.action, depth, grouping);
    let jammed = |position: &tree::Position| {
        position
            .loops
            .iter()
            .map(|marks| if let Grouping::Jam(copies) = marks.grouping { copies } else { 1 })
            .product::<i64>()
    };
    let too_many = edit
        .as_ref()
        .is_ok_and(|trees| positions(trees).iter().any(|position| jammed(position) > MOST_COPIES));
    (!too_many).then_some(edit)
}

pub fn vectorize(focus: &Focus, name: LoopName, vectors: i64) -> Edit {
    let part = Some(&focus.part).filter(|part| !part.loops.iter().any(|marks| marks.is_vector()))?;
    let depth = focus.find(name).filter(|&depth| part.loops[depth].grouping == Grouping::Single)?;
    Some(part.vectorized(focus.model, focus.trees, depth, if part.is_hot { vectors } else { 1 }))
}

/// Threads go to the outermost loop that takes them: a parallel one, or tiles that can form a wavefront.
pub fn parallelize(focus: &Focus) -> Edit {
    let part =
        Some(&focus.part).filter(|part| part.loops.iter().all(|marks| marks.threads == Threads::One))?;
    let with = |depths: &[usize], threads: Threads| {
        focus.attempt(|trees| {
            depths.iter().for_each(|&depth| marks_mut(trees, focus.path_to(depth)).threads = threads)
        })
    };
    let mut refused = None;
    for depth in
        (0..part.loops.len()).filter(|depth| part.loops[*depth].is_tile() || part.points.contains(depth))
    {
        // Two loops together balance better, as long as their tasks stay large.
        let pair_is_coarse =
            part.loops.get(depth + 1).is_some_and(|inner| inner.is_tile() || depth + 4 < part.loops.len());
        let attempts = [
            (pair_is_coarse, &[depth, depth + 1][..], Threads::Parallel),
            (true, &[depth], Threads::Parallel),
            (part.loops[depth].is_tile(), &[depth], Threads::Pipeline),
        ];
        for (_, depths, threads) in attempts.into_iter().filter(|attempt| attempt.0) {
            match with(depths, threads) {
                accepted @ Some(Ok(_)) => return accepted,
                refusal if threads == Threads::Parallel && depths.len() == 1 => refused = refused.or(refusal),
                _ => {}
            }
        }
    }
    refused
}
