//! A second chance for a nest whose arrays overlap: its inner loops alone.
//!
//! If the outer loop only moves the arrays on, each of its iterations is the whole nest on another frame. Where the
//! guard passes on all those frames, the same code runs on one after the other.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use serde::{Deserialize, Serialize};

use crate::memory::stride_in;
use crate::{Access, Affine, Array, Atom, Cond, Counter, ExprKind, Loop, Nest, Node, Param, Storage, Stride};

/// A shorter inner loop does not make up for a guard of its own.
const LEAST_TRIPS: i64 = 128;
const MOST_WORDS: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowByRow {
    pub counter: Counter,
    /// The parameter that bounds the outer loop and does nothing else, and its value for one iteration.
    pub bound: (Param, i64),
    /// Elsewhere it is not tried.
    pub when: Cond,
    /// Each iteration adds so many strides to these words of the frame.
    pub moves: Vec<(usize, i64, Stride)>,
}

impl RowByRow {
    pub fn of(nest: &Nest) -> Option<RowByRow> {
        let mut outermost = nest.body.iter().filter(|node| !matches!(node, Node::Assume(_)));
        let (Node::Loop(outer), None) = (outermost.next()?, outermost.next()) else { return None };
        let &[(Atom::Param(bound), 1)] = outer.last.terms() else { return None };
        let bound = (bound, outer.first.as_constant()?.checked_sub(outer.last.offset())?);
        let factors =
            factors_of_counter(nest, outer, bound.0).filter(|_| nest.frame_words() <= MOST_WORDS)?;

        let mut moves = Vec::new();
        for (array, factors) in factors {
            let info = &nest.arrays[array];
            match &info.storage {
                Storage::Strided(strides) if info.live_out && !strides.contains(&Stride::Param(bound.0)) => {
                    let moving = factors.into_iter().zip(strides).filter(|(factor, _)| *factor != 0);
                    moves.extend(moving.map(|(factor, &stride)| (nest.frame_word_of(array), factor, stride)));
                }
                Storage::Local { fresh_in: Some(_), .. } if factors.iter().all(|&factor| factor == 0) => {}
                _ => return None,
            }
        }
        let mut is_long = Vec::new();
        nest.visit(&mut |node, around| {
            let Node::Loop(inner) = node else { return };
            let span = inner.last.clone() - inner.first.clone();
            let is_fixed = !around.is_empty() && !span.any(|atom| matches!(atom, Atom::Counter(_)));
            is_long.extend(is_fixed.then(|| Cond::at_most(LEAST_TRIPS - 1, span)));
        });
        let has_rows = [Cond::less(bound.1, bound.0), Cond::less(bound.0, i64::from(i32::MAX))];
        let when = Cond::all(has_rows.into_iter().chain([Cond::any(is_long)]));
        (when != Cond::FALSE).then_some(RowByRow { counter: outer.counter, bound, when, moves })
    }

    /// Whether it is tried on this frame, and `test` holds on that of each iteration in turn.
    pub fn all(&self, frame: &[u64], mut test: impl FnMut(&[u64]) -> bool) -> bool {
        let param = |atom: &Atom| {
            if let Atom::Param(param) = atom { Some(frame[param.index()] as i64) } else { None }
        };
        if self.when.evaluate(&param) != Some(true) {
            return false;
        }
        let (mut words, (bound, one)) = ([0; MOST_WORDS], self.bound);
        let row = &mut words[..frame.len()];
        row.copy_from_slice(frame);
        row[bound.index()] = one as u64;
        (one..=frame[bound.index()] as i64).all(|_| {
            let holds = test(row);
            for &(word, factor, stride) in &self.moves {
                row[word] = row[word].wrapping_add_signed(factor.wrapping_mul(stride_in(frame, stride)));
            }
            holds
        })
    }
}

/// In the subscripts of each array, if all its accesses agree, and neither counter nor bound has another use.
fn factors_of_counter(nest: &Nest, outer: &Loop, bound: Param) -> Option<BTreeMap<Array, Vec<i64>>> {
    let is_free = |value: &Affine| {
        !value.is_indirect()
            && !value.mentions(outer.counter)
            && !value.any(|atom| *atom == Atom::Param(bound))
    };
    let (mut factors, mut is_regular) = (BTreeMap::new(), true);
    nest.visit(&mut |node, around| match node {
        Node::Loop(inner) => is_regular &= around.is_empty() || is_free(&inner.first) && is_free(&inner.last),
        Node::If { cond, .. } | Node::Assume(cond) => cond.visit(&mut |side| is_regular &= is_free(side)),
        Node::Statement(statement) => {
            let mut statement = statement.clone();
            statement.map_accesses(&mut |access: &mut Access| {
                let own: Vec<i64> =
                    access.subscripts.iter().map(|index| index.coefficient(outer.counter)).collect();
                is_regular &= *factors.entry(access.array).or_insert_with(|| own.clone()) == own;
                *access = access.map(&mut |index| {
                    index.clone() - Affine::from(outer.counter) * index.coefficient(outer.counter)
                });
            });
            statement.visit(&mut |expr| is_regular &= expr.kind != ExprKind::Param(bound));
            statement.map_affine(&mut |value| {
                is_regular &= is_free(value);
                value.clone()
            });
        }
    });
    is_regular.then_some(factors)
}
