//! Gives each jammed copy of a histogram's update a table of its own, so that equal neighbours in the data do not
//! wait for each other. The tables are added up after the loops, into the bins that they counted something for.

use nestwise_ir::{
    Access, Affine, ArrayInfo, Atom, BinaryOp, Comparison, Cond, Expr, Nest, Permissions, Statement, Storage,
    Type,
};

use super::{Draft, Home, Item};
use crate::linear;
use crate::placed::Placed;
use crate::reductions::reduction;
use crate::symbols::{level, offset};
use crate::tree::{Grouping, Marks, Threads};

const MOST_BINS: i64 = 512;

/// The least and the greatest bin, if a byte chooses the last subscript and nothing else moves the element.
pub fn bins_of(nest: &Nest, statement: &Statement) -> Option<(i64, i64)> {
    let (info, (last, others)) =
        (&nest.arrays[statement.target.array], statement.target.subscripts.split_last()?);
    let is_count =
        matches!(info.storage, Storage::Strided(_)) && info.element.bytes() >= 4 && !info.element.is_float();
    let is_fixed = others.iter().all(Affine::is_linear) && linear::counters_in(others).is_empty();
    (is_count && is_fixed && reduction(statement)?.combine == BinaryOp::Add).then_some(())?;
    let mut bytes = Vec::new();
    last.visit(&mut |atom| bytes.extend(matches!(atom, Atom::Load(_)).then(|| atom.clone())));
    let [byte @ Atom::Load(source)] = &bytes[..] else { return None };
    (nest.arrays[source.array].element == Type::U8).then_some(())?;
    let bins = (0..256).map(|value| last.evaluate(&|atom| (atom == byte).then_some(value)));
    let bins: Vec<i64> = bins.collect::<Option<_>>()?;
    let (least, greatest) = (*bins.iter().min()?, *bins.iter().max()?);
    (greatest.checked_sub(least)? < MOST_BINS).then_some((least, greatest))
}

/// Gives the number of elements in all tables.
pub fn spread(draft: &mut Draft) -> i64 {
    (0..draft.positions.len()).filter_map(|at| spread_one(draft, at)).sum()
}

fn spread_one(draft: &mut Draft, at: usize) -> Option<i64> {
    let (position, Statement { target, line, .. }) =
        (&draft.positions[at], draft.placed[at].statement.clone());
    let (innermost, outer) = position.loops.split_last()?;
    let Grouping::Jam(copies) = innermost.grouping else { return None };
    let (least, greatest) = bins_of(&draft.nest, &draft.placed[at].statement)?;
    let beside =
        draft.positions.iter().zip(&draft.placed).filter(|(other, _)| other.path[0] == position.path[0]);
    let uses =
        beside.flat_map(|(_, placed)| placed.statement.accesses()).filter(|it| it.array == target.array);
    let is_plain = position.loops.iter().all(|marks| marks.threads == Threads::One)
        && !outer.iter().any(|marks| marks.is_vector());
    (uses.count() == 2 && is_plain && !draft.model.is_temporary(target.array)).then_some(())?;

    let bins = draft.nest.arrays[target.array].clone();
    let (name, ty) = (format!("tallies of {}", bins.name), bins.element);
    let storage = Storage::Local { rank: 2, fresh_in: None };
    let array = draft.nest.arrays.push(ArrayInfo { name, storage, live_out: false, record: None, ..bins });
    let count = greatest - least + 1;
    draft.homes.insert(array, Home::Buffer { extents: vec![copies.into(), count.into()], per_worker: false });
    let slot = |copy: Affine, bin: Affine| Access { array, subscripts: vec![copy, bin - least] };
    let own = slot(offset(outer.len()).into(), target.subscripts.last()?.clone());
    draft.placed[at].statement.map_accesses(&mut |access| {
        if *access == target {
            *access = own.clone();
        }
    });

    let added = |when, target, value| {
        let range = vec![Affine::from(level(0)) - least, Affine::from(greatest) - level(0)];
        Item::Statement(Placed::added(range, Cond::TRUE, Statement { when, target, value, line }), None)
    };
    let (slots, zero) = ((0..copies).map(|copy| slot(copy.into(), level(0).into())), Expr::integer(ty, 0));
    let clear = slots.clone().map(|slot| added(None, slot, zero.clone())).collect();
    let in_vectors = Marks { grouping: Grouping::Vector { vectors: 1, reduces: false }, ..Marks::default() };
    draft.before.push((position.path[..1].to_vec(), Item::Loop(in_vectors, clear)));

    let add = |a, b| Expr::binary(BinaryOp::Add, Permissions::default(), a, b);
    let (total, mut bin) = (slots.map(|slot| Expr::load(ty, slot)).reduce(add)?, target);
    *bin.subscripts.last_mut()? = level(0).into();
    let is_counted = Expr::compare(Comparison::Ne, total.clone(), zero);
    let gather = added(Some(is_counted), bin.clone(), add(Expr::load(ty, bin), total));
    draft.after.push((position.path[..1].to_vec(), Item::Loop(Marks::default(), vec![gather])));
    Some(copies * count)
}
