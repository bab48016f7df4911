//! Index-set splitting: parts a loop at the iteration where it rewrites what the others read.
//!
//! In `d[i][j] = min(d[i][j], d[i][k] + d[k][j])` every loop carries a dependence, but only through row
//! and column `k`. Before, at and after them, the iterations are independent.

use std::collections::BTreeMap;

use nestwise_ir::{Affine, Cond};

use crate::linear;
use crate::model::{Action, Model};

const MOST_CUTS: usize = 2;
const MOST_ACTIONS: usize = 48;

/// Expressions whose sign tells the pieces apart.
pub fn cuts(model: &Model) -> Vec<Affine> {
    let mut cuts: Vec<Affine> = Vec::new();
    for writer in model.actions.iter().filter(|action| action.freedom() == model.deepest()) {
        let (target, domain) = (&writer.statement.target, linear::conjuncts(&writer.domain).0);
        let readers = model.actions.iter().filter(|reader| writer.counters.starts_with(&reader.counters));
        for load in
            readers.flat_map(|reader| reader.statement.loads()).filter(|load| load.array == target.array)
        {
            let differences =
                target.subscripts.iter().zip(&load.subscripts).map(|(a, b)| a.clone() - b.clone());
            let differences: Vec<Affine> =
                differences.filter(|difference| *difference != Affine::default()).collect();
            let [cut] = &differences[..] else { continue };
            let crossed = [cut.clone() - 1, -cut.clone() - 1]
                .iter()
                .all(|side| linear::feasible(domain.iter().chain([side])));
            let known = cuts.contains(cut) || cuts.contains(&-cut.clone());
            if crossed && cut.is_linear() && !linear::counters_in([cut]).is_empty() && !known {
                cuts.push(cut.clone());
            }
        }
    }
    cuts.truncate(MOST_CUTS);
    cuts
}

/// Returns whether anything was split.
pub fn split(model: &mut Model) -> bool {
    let count = model.actions.len();
    for cut in cuts(model) {
        if model.actions.len() * 3 > MOST_ACTIONS {
            break;
        }
        let sides = [Cond::less(cut.clone(), 0), Cond::equal(cut.clone(), 0), Cond::less(0, cut.clone())];
        model.replace_actions(&mut |_, action| {
            if !linear::counters_in([&cut]).iter().all(|counter| action.counters.contains(counter)) {
                return vec![action];
            }
            let piece = |(side, cond): (usize, &Cond)| Action {
                domain: Cond::all([action.domain.clone(), cond.clone()]),
                piece: action.piece * 3 + side,
                ..action.clone()
            };
            sides.iter().enumerate().map(piece).collect()
        });
    }
    separate_temporaries(model);
    model.actions.len() != count
}

/// Gives each piece its own copy of a scalar that lives for one innermost iteration, so that it stays a register.
fn separate_temporaries(model: &mut Model) {
    for (array, depth) in model.private_depth.clone() {
        let users = model.users_of(array);
        if users.iter().any(|&id| model.actions[id].counters.len() != depth) {
            continue;
        }
        let mut copies = BTreeMap::new();
        for id in users {
            let Action { piece, statement, .. } = &mut model.actions[id];
            let copy = *copies
                .entry(*piece)
                .or_insert_with(|| model.nest.arrays.push(model.nest.arrays[array].clone()));
            model.private_depth.insert(copy, depth);
            statement.map_accesses(&mut |access| {
                access.array = if access.array == array { copy } else { access.array }
            });
        }
    }
}
