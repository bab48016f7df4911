//! Lanes that each have a record of their own: a small matrix, a struct, a few columns of a row.
//!
//! One element of every lane's record is a *column*. Neighbouring columns in straight code are moved together, as one
//! vector for each lane and a transposition. Lowering does that, and the cost model counts it, by the rules here.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use nestwise_ir::{Access, Affine, Nest};

use super::{Item, VectorUnit};
use crate::roles::{Movement, bytes_apart, movement};
use crate::symbols::level;
use crate::tree::{Grouping, Marks, Threads};
use crate::{LINE_BYTES, linear};

/// Fewer do as well lane by lane, unless they fill a vector.
const LEAST_LOADED: usize = 4;
const LEAST_STORED: usize = 5;
/// Of a loop that becomes straight code, and of the statements that it then has.
const MOST_TRIPS: i64 = 27;
const MOST_STATEMENTS: i64 = 128;
/// In bytes. A longer one is a row.
const LONGEST_RECORD: i64 = 1024;
/// A transposition gives all its columns at once.
const COLUMN_REGISTERS: i64 = 24;

/// The columns that are moved together, by index. `positions` ascend, and count elements.
pub fn stretches(positions: &[i64], lanes: i64, is_store: bool, unit: VectorUnit) -> Vec<Range<usize>> {
    let least = (if is_store { LEAST_STORED } else { LEAST_LOADED }).min(lanes as usize);
    let (mut found, mut first) = (Vec::new(), 0);
    while first < positions.len() {
        let joins = |&at: &usize| {
            let distance = positions[at] - positions[first];
            distance < lanes && (!is_store || distance == (at - first) as i64)
        };
        let count = (first..positions.len()).take_while(joins).count();
        let is_whole = positions[first + count - 1] - positions[first] + 1 == lanes;
        if count >= least && (is_whole || unit.has_mask_registers) && unit.rearranges {
            found.push(first..first + count);
            first += count;
        } else {
            first += 1;
        }
    }
    found
}

/// The values of a loop that is unrolled whole, with all loops inside it.
pub fn unrolled_values(marks: Marks, body: &[Item], depth: usize) -> Option<RangeInclusive<i64>> {
    straight_values(marks, body, depth).filter(|values| marks.grouping == Grouping::Unroll(count(values)))
}

/// Unrolls the short loops that go through the records of the vector loop at depth `lane`, and leaves that loop
/// the vectors whose columns find registers.
pub(super) fn unroll_records(nest: &Nest, items: &mut [Item], depth: usize, lane: Option<usize>) {
    for item in items {
        let Item::Loop(marks, body) = item else { continue };
        unroll_records(nest, body, depth + 1, lane.or(marks.is_vector().then_some(depth)));
        if let Grouping::Vector { vectors, .. } = &mut marks.grouping {
            let columns: i64 = columns_in(nest, body, depth + 1, depth).values().sum();
            *vectors = (*vectors).min(COLUMN_REGISTERS / columns.max(1)).max(1);
        }
        let Some((lane, values)) = lane.zip(straight_values(*marks, body, depth)) else { continue };
        let is_column = |access: &Access| {
            movement(nest, access, lane) == Movement::Strided
                && bytes_apart(nest, access, level(depth)).is_some_and(|bytes| bytes != 0)
        };
        let statements = || body.iter().flat_map(Item::statements);
        if !marks.is_lockstep()
            && count(&values) * straight_length(body) <= MOST_STATEMENTS
            && statements().flat_map(|placed| placed.statement.accesses()).any(is_column)
        {
            marks.grouping = Grouping::Unroll(count(&values));
        }
    }
}

/// The accesses of straight code to long records, each with the columns that it stands for.
fn columns_in<'a>(nest: &Nest, items: &'a [Item], depth: usize, lane: usize) -> BTreeMap<&'a Access, i64> {
    let mut columns = BTreeMap::new();
    for item in items {
        match item {
            Item::Statement(placed, _) => {
                let accesses = placed.statement.accesses().into_iter();
                let in_records = accesses.filter(|access| is_in_long_record(nest, access, lane));
                columns.extend(in_records.map(|access| (access, 1)));
            }
            Item::Loop(marks, body) => {
                let Some(values) = unrolled_values(*marks, body, depth) else { continue };
                for (access, each) in columns_in(nest, body, depth + 1, lane) {
                    let stays = bytes_apart(nest, access, level(depth)) == Some(0);
                    columns.insert(access, each * if stays { 1 } else { count(&values) });
                }
            }
        }
    }
    columns
}

/// From one record to the next in the loop at this depth, if that is more than an element.
pub fn record_bytes(nest: &Nest, access: &Access, depth: usize) -> Option<i64> {
    let element = i64::from(nest.arrays[access.array].element.bytes());
    bytes_apart(nest, access, level(depth))
        .filter(|step| (element + 1..=LONGEST_RECORD).contains(&step.saturating_abs()))
}

/// Whether each has cache lines of its own.
pub fn is_in_long_record(nest: &Nest, access: &Access, depth: usize) -> bool {
    record_bytes(nest, access, depth).is_some_and(|step| step.abs() > LINE_BYTES)
}

/// Those of a short loop whose body is straight.
fn straight_values(marks: Marks, body: &[Item], depth: usize) -> Option<RangeInclusive<i64>> {
    let is_straight = |item: &Item| match item {
        Item::Statement(placed, _) => placed.selection == 0 && placed.statement.search_test().is_none(),
        Item::Loop(marks, inner) => unrolled_values(*marks, inner, depth + 1).is_some(),
    };
    short_values(body, depth).filter(|values| {
        count(values) > 1 && marks.threads == Threads::One && !marks.is_tile() && body.iter().all(is_straight)
    })
}

/// Those of a short loop between constants.
pub(super) fn short_values(body: &[Item], depth: usize) -> Option<RangeInclusive<i64>> {
    let ends = |sign: i64| {
        let end = move |bound: &Affine| {
            let faces = bound.is_linear() && bound.coefficient(level(depth)) == sign;
            faces.then(|| linear::bound(bound, level(depth)).as_constant()?.checked_mul(sign))?
        };
        let each = body.iter().flat_map(Item::statements);
        let tightest = each.map(|placed| placed.constraints.iter().filter_map(end).max());
        Some(sign * tightest.collect::<Option<Vec<i64>>>()?.into_iter().min()?)
    };
    let (first, last) = (ends(1)?, ends(-1)?);
    (0..MOST_TRIPS).contains(&last.checked_sub(first)?).then_some(first..=last)
}

fn count(values: &RangeInclusive<i64>) -> i64 {
    values.end() - values.start() + 1
}

fn straight_length(items: &[Item]) -> i64 {
    let length = |item: &Item| match item {
        Item::Loop(Marks { grouping: Grouping::Unroll(count), .. }, body) => count * straight_length(body),
        _ => 1,
    };
    items.iter().map(length).sum()
}
